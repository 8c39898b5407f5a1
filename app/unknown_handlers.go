package app

import (
	"slices"

	"github.com/urfave/cli/v2"
)

// warnOfUnknownHandlers catches a mistyped name, whose limit or quota would bind nothing. It needs the store.
// The site is booted only for a name that the program and the database do not know.
func (p *program) warnOfUnknownHandlers(c *cli.Context, conn *connection, names ...string) {
	var siteErr error
	for _, name := range names {
		if seen, err := conn.store.HasSeenHandler(c.Context, name); seen || err != nil || slices.Contains(p.goHandlers, name) {
			continue
		}
		if conn.hasSite && conn.pool == nil && siteErr == nil {
			siteErr = conn.bootSite(c.Context, c, oneProcess)
		}
		details := []any{"name", name}
		if conn.pool == nil {
			details = append(details, "note", "PHP was not asked, since there is no --path or the site does not boot")
		} else if handler, _ := conn.pool.Describe(c.Context, name); handler.Found {
			continue
		}
		conn.log.Warn("no handler or job has that name; check its spelling", details...)
	}
}
