package app

import "github.com/urfave/cli/v2"

func (p *program) schemaInstallCommand() *cli.Command {
	return command{
		name: "install", usage: "create those of the plugin's tables that are missing", example: "schema install --path=/var/www/site",
		action: bootedIfAble(func(c *cli.Context, conn *connection) error {
			if err := conn.db.InstallSchema(c.Context); err != nil {
				return err
			}
			conn.succeed("The tables are in place.")
			return nil
		}),
	}.build()
}

func (p *program) schemaUpgradeCommand() *cli.Command {
	return command{
		name: "upgrade", usage: "add what a jobs table from before Queuety 0.13 lacks", example: "schema upgrade --path=/var/www/site",
		action: bootedIfAble(func(c *cli.Context, conn *connection) error {
			added, err := conn.db.UpgradeSchema(c.Context)
			if err != nil {
				return err
			}
			conn.succeed("The tables are up to date; added %d columns and indexes.", added)
			return nil
		}),
	}.build()
}
