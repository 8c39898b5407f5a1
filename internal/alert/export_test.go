package alert

// Look and MissDatabase are what Run does at each interval, with the database and without.
var (
	Look         = (*Watcher).look
	MissDatabase = (*Watcher).missDatabase
)

// Marker is the file that stands in for the ledger.
var Marker = (*Watcher).marker
