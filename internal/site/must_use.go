package site

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
)

// MayRenameTables reports whether a must-use plugin mentions the constants that name the plugin's tables.
func (info Info) MayRenameTables() bool {
	entries, _ := os.ReadDir(info.MustUseDir) // many sites have none
	return slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
		if filepath.Ext(entry.Name()) != ".php" {
			return false
		}
		code, _ := os.ReadFile(filepath.Join(info.MustUseDir, entry.Name())) // nor could PHP read it
		return bytes.Contains(code, []byte("QUEUETY_TABLE_"))
	})
}
