package rows

// NetworkSite is a site of a network that is neither archived, spam nor deleted.
type NetworkSite struct {
	ID int64
	// Address is its domain and path, as --url takes them. Secure reports that its home is reached by HTTPS.
	Address string
	Secure  bool
	// Plugins changes with the lists of its active plugins.
	Plugins int64
}

// URL is where the site is to be booted.
func (s NetworkSite) URL() string {
	if s.Secure {
		return "https://" + s.Address
	}
	return s.Address
}

// Signs are what a site's tables show of work that is waiting. Each text is empty for none, and changes with the work.
type Signs struct {
	// Jobs are due, but may be unable to run. Events are due, but may be left out.
	Jobs, Events string
	// Other is what needs the site's PHP whatever the limits say: schedules, deadlines, callbacks, stale jobs and actions.
	Other string
	// Orphans reports the claims of a worker that has gone silent.
	Orphans bool
	// Err is why the tables cannot be read.
	Err error
}
