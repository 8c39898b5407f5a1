// Package site describes a WordPress site: where it is, and what it says about itself once booted.
package site

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/policy"
)

// Info is what a booted site reports.
type Info struct {
	WordPressVersion string `json:"wordpress_version"`
	Home             string `json:"home"`
	// CronURL is where the site has its wp-cron.php, less that name.
	CronURL string `json:"cron_url"`
	// BootBegan is the time of the boot, and BootLimits are the rate limits that it registered.
	BootBegan  time.Time               `json:"-"`
	BootLimits map[string]policy.Limit `json:"-"`
	// PluginVersion is empty where Queuety is not installed.
	PluginVersion string `json:"plugin_version"`
	// PluginInactive reports that it is installed all the same.
	PluginInactive bool `json:"plugin_inactive"`
	// PluginFiles has the main file of each active plugin, and whether the boot missed it.
	PluginFiles map[string]bool `json:"plugin_files"`
	// Network is nil for a single site.
	Network *Network `json:"network"`
	// Unsupported is why the rate limits of this release of the plugin cannot be read, if they cannot.
	Unsupported string            `json:"unsupported"`
	Database    Database          `json:"database"`
	TablePrefix string            `json:"table_prefix"`
	Tables      map[string]string `json:"tables"`
	Constants   Constants         `json:"constants"`
	// CronFallback reports that WP-Cron runs a job from the default queue each minute.
	CronFallback bool   `json:"cron_fallback"`
	MustUseDir   string `json:"must_use_dir"`
	// ForbidsFileMods reports DISALLOW_FILE_MODS, or the filter that does the same.
	ForbidsFileMods bool `json:"forbids_file_mods"`
	// HasBurialListener reports a listener of queuety_worker_job_buried.
	HasBurialListener bool `json:"has_burial_listener"`
	// HasObjectCache reports a drop-in in place of WordPress's own cache.
	HasObjectCache bool `json:"has_object_cache"`
	// KeepsCache reports an object cache whose memory cannot be emptied, so each job needs a new process.
	KeepsCache bool `json:"keeps_cache"`
	// CacheUsesAPCu reports a drop-in that has code for APCu, whose memory the web server does not share with us.
	CacheUsesAPCu bool `json:"cache_uses_apcu"`
}

// Network is the multisite network that a site belongs to.
type Network struct {
	ID     int64 `json:"id"`
	SiteID int64 `json:"site_id"`
	// Prefix is that of the network's own tables, among them Sites and Meta.
	Prefix string `json:"prefix"`
	Sites  string `json:"sites"`
	Meta   string `json:"meta"`
}

// Database is the connection that wp-config.php describes.
type Database struct {
	Host     string `json:"host"` // DB_HOST, in any of its forms
	Name     string `json:"name"`
	User     string `json:"user"`
	Password string `json:"password"`
	TLS      TLS    `json:"tls"`
	// DefaultSocket and DefaultPort are PHP's, for a Host that names neither.
	DefaultSocket string `json:"default_socket"`
	DefaultPort   int    `json:"default_port"`
}

// TLS is what MYSQL_CLIENT_FLAGS asks for, and the MYSQL_SSL_* constants that hosts and drop-ins use.
type TLS struct {
	Required   bool   `json:"required"`
	SkipVerify bool   `json:"skip_verify"`
	CAFile     string `json:"ca_file"`
	CertFile   string `json:"cert_file"`
	KeyFile    string `json:"key_file"`
}

// Constants are the QUEUETY_* constants that steer a worker. Times are in seconds.
type Constants struct {
	MaxExecutionTime int64          `json:"MAX_EXECUTION_TIME"`
	StaleTimeout     int64          `json:"STALE_TIMEOUT"`
	RetryBackoff     string         `json:"RETRY_BACKOFF"`
	WorkerMaxJobs    int            `json:"WORKER_MAX_JOBS"`
	WorkerMaxMemory  int64          `json:"WORKER_MAX_MEMORY"` // MB
	PoolIdleGrace    int64          `json:"WORKER_POOL_IDLE_GRACE"`
	QueueBudgets     map[string]int `json:"RESOURCE_QUEUE_COST_BUDGETS"`
	GroupBudgets     map[string]int `json:"RESOURCE_GROUP_COST_BUDGETS"`
	RetentionDays    int64          `json:"RETENTION_DAYS"`
	LogRetentionDays int64          `json:"LOG_RETENTION_DAYS"`
}

// DefaultConstants are the values for a site that defines none. They are the plugin's, but for
// WorkerMaxJobs: at the plugin's 1,000 a process would spend more time booting than working.
func DefaultConstants() Constants {
	return Constants{
		MaxExecutionTime: 300,
		StaleTimeout:     600,
		RetryBackoff:     "exponential",
		WorkerMaxJobs:    100_000,
		WorkerMaxMemory:  128,
		PoolIdleGrace:    15,
		RetentionDays:    7,
	}
}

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
