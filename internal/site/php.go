package site

// PHP is what a PHP binary says about itself, without a site.
type PHP struct {
	Binary    string `json:"binary"`
	Version   string `json:"version"`
	VersionID int    `json:"version_id"`
	HasMysqli bool   `json:"has_mysqli"`
	// CannotFork lists the functions of pcntl and posix that are missing or disabled.
	CannotFork []string `json:"cannot_fork"`
	// Complaint is what it printed as it started, such as that an extension does not load.
	Complaint string `json:"-"`
}
