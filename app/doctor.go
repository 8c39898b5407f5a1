package app

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/queuety-worker/queuety-worker/internal/rows"
	"github.com/queuety-worker/queuety-worker/wpdb"
)

// checkTimeout keeps a locked table or a PHP that hangs from holding up the other checks. The boot has its own.
const checkTimeout = 30 * time.Second

func (p *program) doctorCommand() *cli.Command {
	return command{
		name: "doctor", usage: "check PHP, the site and the database, and say how to fix what is wrong",
		example: "doctor --path=/var/www/site --workers=8",
		flags: []cli.Flag{
			textFlag("queue", "the `QUEUES` that the worker will work (default: default)"),
			textFlag("workers", "check that the database has connections for `N` jobs at once (default: 4)"),
			textFlag("max-workers", "like --workers=`N`"),
			textFlag("min-workers", "`N`, as for work; it changes no check"),
			networkFlag("check"),
			formatFlag(),
		},
		action: p.doctor,
	}.build()
}

// examination is one run of doctor. Each check leaves behind what the later ones need.
type examination struct {
	*connection
	flags      *cli.Context
	goHandlers []string
	queues     []string
	slots      int
	// networkSite is set with --network.
	networkSite *rows.NetworkSite

	// noPHP, noSite, noDatabase and noTables say why the checks that need one cannot be made.
	noPHP, noSite, noDatabase, noTables string

	examiner wpdb.Examiner
	server   rows.Server
	demand   []rows.Demand
	supply   rows.Supply
}

func (p *program) doctor(c *cli.Context) error {
	write, err := parseFormat(c)
	if err != nil {
		return err
	}
	e, err := p.newExamination(c)
	if err != nil {
		return err
	}
	defer e.close()
	var found findings
	result := &table{}
	if !c.Bool("network") {
		found = e.run(c.Context)
		if result = found.table(); isForPeople(c) {
			found.print(e.console)
		}
	} else if err := eachSite(c, nil, func(which rows.NetworkSite) error {
		ofSite, err := p.examineSite(c, which)
		found = append(found, ofSite...)
		result.addSite(which.Address, ofSite.table())
		return err
	}); err != nil {
		return err
	}
	if !isForPeople(c) {
		if err := write(result, c.App.Writer); err != nil {
			return err
		}
	}
	if broken := found.count(verdictBroken); broken > 0 {
		return fmt.Errorf("%s broken; each is listed with its fix", counted(broken, "thing is", "things are"))
	}
	if isForPeople(c) {
		e.succeed("Nothing is broken; %s.", counted(found.count(verdictWarning), "warning", "warnings"))
	}
	return nil
}

// examineSite checks one site of a network. People are shown only what is amiss with it.
func (p *program) examineSite(c *cli.Context, which rows.NetworkSite) (findings, error) {
	e, err := p.newExamination(c)
	if err != nil {
		return nil, err
	}
	defer e.close()
	e.networkSite = &which
	found := e.run(c.Context)
	if isForPeople(c) {
		amiss := slices.DeleteFunc(slices.Clone(found), func(f finding) bool { return f.verdict == verdictOK || f.verdict == verdictSkipped })
		if !e.quiet || amiss.count(verdictBroken) > 0 {
			fmt.Println(printable(which.Address + ": " + cmp.Or(e.noSite, e.noDatabase, counted(found.count(verdictOK), "check passes", "checks pass"))))
		}
		amiss.print(e.console)
	}
	return found, nil
}

// newExamination refuses bad flags, as work would.
func (p *program) newExamination(c *cli.Context) (*examination, error) {
	conn, err := newConnection(c)
	if err != nil {
		return nil, err
	}
	e := &examination{connection: conn, flags: c, goHandlers: p.goHandlers, queues: queues(c)}
	if len(e.queues) == 0 {
		e.queues = []string{"default"}
	}
	if _, e.slots, err = parseWorkers(c); err != nil {
		return nil, err
	}
	if !usesSite(c) {
		e.noPHP = "no PHP is used with --dsn alone"
		e.noSite = e.noPHP
	}
	return e, nil
}

func (e *examination) run(ctx context.Context) (all findings) {
	for _, check := range []struct {
		name    string
		unless  *string
		examine func(context.Context) findings
	}{
		{"php", &e.noPHP, e.checkPHP},
		{"boot", &e.noSite, func(context.Context) findings { return e.checkBoot(ctx) }},
		{"plugin", &e.noSite, e.checkPlugin},
		{"object-cache", &e.noSite, e.checkObjectCache},
		{"database", &e.noDatabase, e.checkDatabase},
		{"time-zone", &e.noDatabase, e.checkClock},
		{"connections", &e.noDatabase, e.checkConnections},
		{"grants", &e.noDatabase, e.checkGrants},
		{"tables", &e.noDatabase, e.checkTables},
		{"handlers", &e.noTables, e.checkHandlers},
		{"queues", &e.noTables, e.checkQueues},
		{"wp-cron", &e.noSite, e.checkCron},
		{"events", &e.noSite, e.checkEvents},
		{"actions", &e.noSite, e.checkActions},
	} {
		found := findings{{verdict: verdictSkipped, text: *check.unless}}
		if *check.unless == "" {
			timed, cancel := context.WithTimeout(ctx, checkTimeout)
			found = check.examine(timed)
			cancel()
		}
		for _, one := range found {
			one.check = check.name
			all = append(all, one)
		}
	}
	return all
}
