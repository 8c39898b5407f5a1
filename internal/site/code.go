package site

// Code is what a boot was made of.
type Code struct {
	// Files are the real paths of those that it included.
	Files []string `json:"files"`
	// Packages are the folders of core, the must-use plugins, each active plugin and the theme, with their links unresolved.
	Packages []string `json:"packages"`
	// Content is wp-content.
	Content string `json:"content"`
	// Options are digests of those that choose the code, as the boot saw them.
	Options       map[string]string `json:"options"`
	OptionsTables OptionsTables     `json:"options_tables"`
}

// OptionsTables say where a site keeps its options. Network is empty for a single site.
type OptionsTables struct {
	Site      string `json:"site"`
	Network   string `json:"network"`
	NetworkID int64  `json:"network_id"`
}
