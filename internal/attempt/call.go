package attempt

// The schedulers, other than Queuety, that a site's PHP can be asked to work.
const (
	Cron    = "cron"
	Actions = "actions"
)

// Call is a request to bridge/php/Cron.php or Actions.php.
type Call struct {
	// Scheduler is [Cron] or [Actions], and Method one of that class, which gets the Args by name.
	Scheduler, Method string
	Args              map[string]any
	// Hook is the one that the call fires, if any. A process serves one hook.
	Hook string
	Backlog
	// Polls reports that the call comes every second, so that its process is worth keeping.
	Polls bool
}
