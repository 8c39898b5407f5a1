package site

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"time"
)

// maintenanceLimit is how long WordPress believes a .maintenance file.
const maintenanceLimit = 10 * time.Minute

var upgradingSince = regexp.MustCompile(`\$upgrading\s*=\s*(\d+|time\s*\(\s*\))`)

// InMaintenance reports whether the site in dir has a .maintenance file that WordPress would obey.
func InMaintenance(dir string) bool {
	code, _ := os.ReadFile(filepath.Join(dir, ".maintenance")) // there is usually none
	match := upgradingSince.FindSubmatch(code)
	if match == nil {
		return false
	}
	since, err := strconv.ParseInt(string(match[1]), 10, 64)
	// Deploy scripts write time(), which is fresh for as long as the file is there.
	return err != nil || time.Since(time.Unix(since, 0)) < maintenanceLimit
}
