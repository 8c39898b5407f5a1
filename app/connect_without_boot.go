package app

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/queuety-worker/queuety-worker/bridge"
	"github.com/queuety-worker/queuety-worker/wpdb"
)

// connectWithoutBoot goes by what wp-config.php defines, so that it is quick and no broken plugin stops it.
// But a plugin may rename the tables, so where there is any sign of that, it tries to boot the site after all.
func connectWithoutBoot(c *cli.Context, alwaysTry bool) (*connection, error) {
	if !usesSite(c) {
		return connect(c.Context, c, oneProcess)
	}
	conn, err := connectBySettings(c)
	if err != nil {
		// A full boot may define what was missing, or else explains more.
		return connect(c.Context, c, oneProcess)
	}
	lookalikes, err := wpdb.NewExaminer(conn.db).Lookalikes(c.Context)
	if err != nil {
		conn.close()
		return nil, err
	}
	named := len(conn.renamed) > 0 || cmp.Or(text(c, "table-prefix"), conn.info.TablePrefix) != conn.info.TablePrefix
	if !alwaysTry && !named && len(lookalikes) == 0 && !conn.info.MayRenameTables() && conn.db.CheckSchema(c.Context) == nil {
		return conn, nil
	}

	switch err = conn.bootSite(c.Context, c, oneProcess); {
	case err == nil:
		_ = conn.db.Close()
		err = conn.openDatabase(c.Context, c)
	case len(lookalikes) > 0 && !named:
		err = fmt.Errorf("a plugin may have renamed the tables (%.400s), and the site cannot be asked; "+
			"give those in use as --table-names, or jobs=%s if none is: %w", strings.Join(lookalikes, ","), conn.info.Tables["jobs"], err)
	default:
		conn.log.Warn("going by wp-config.php and the database alone, since the site does not boot", "error", err)
		err = nil
	}
	if err != nil {
		conn.close()
		return nil, err
	}
	return conn, nil
}

func connectBySettings(c *cli.Context) (*connection, error) {
	conn, err := newConnection(c)
	if err != nil {
		return nil, err
	}
	php := oneProcess
	if err := conn.findSite(c, &php); err != nil {
		return nil, err
	}
	if conn.info, err = bridge.ReadSettings(c.Context, php); err != nil {
		return nil, err
	}
	conn.hasSite = true
	return conn, conn.openDatabase(c.Context, c)
}
