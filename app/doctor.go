package app

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/queuety-worker/queuety-worker/internal/doctor"
	"github.com/queuety-worker/queuety-worker/internal/queue"
	"github.com/queuety-worker/queuety-worker/internal/words"
)

func (p *program) doctorCommand() *cli.Command {
	return command{
		name: "doctor", usage: "check PHP, the site and the database, and say how to fix what is wrong",
		example: "doctor --path=/var/www/site --workers=8",
		flags: withFlagsOf(p.workCommand(),
			textFlag("queue", "the `QUEUES` that the worker will work (default: default)"),
			textFlag("workers", "check that the database has connections for `N` jobs at once (default: 4)"),
			textFlag("max-workers", "like --workers=`N`"),
			networkFlag("check"),
			formatFlag(),
			testAlertFlag(),
		),
		action: runDoctor,
	}.build()
}

// withFlagsOf adds those of another command, so that its whole line can be given.
func withFlagsOf(other *cli.Command, own ...cli.Flag) []cli.Flag {
	known := []*cli.Command{{Flags: slices.Concat(own, commonFlags())}}
	for _, flag := range other.Flags {
		switch name := flag.Names()[0]; flag.(type) {
		case *cli.BoolFlag:
			flag = switchFlag(name, "as for "+other.Name)
		case *cli.StringFlag:
			flag = textFlag(name, "a `VALUE` as for "+other.Name)
		}
		if findFlag(known, flag.Names()[0]) == nil {
			own = append(own, flag)
		}
	}
	return own
}

func runDoctor(c *cli.Context) error {
	format, badFormat := parseFormat(c)
	out, w, badWork := parseWork(c, queue.Forever)
	alertTo, badAlerts := parseTestAlert(c)
	_, badListen := parseListen(c)
	if err := cmp.Or(badFormat, badWork, badListen, badAlerts); err != nil {
		return err
	}
	opts, plan, isForPeople := w.Options, doctor.Plan{Queues: w.Queues, Slots: w.Slots, AlertTo: alertTo}, format == "table"
	var broken, warnings int
	var err error
	result := &table{}
	if c.Bool("network") {
		err = doctor.ExamineNetwork(c.Context, opts, plan, func(address string, report doctor.Report) {
			broken, warnings = broken+report.Broken, warnings+report.Warnings
			if result.addSite(address, findingsTable(report)); isForPeople {
				out.printSiteReport(address, report)
			}
		})
	} else {
		report := doctor.Examine(c.Context, opts, plan)
		if broken, warnings, result = report.Broken, report.Warnings, findingsTable(report); isForPeople {
			out.printFindings(report.Findings)
		}
	}
	if err == nil && !isForPeople {
		err = result.write(c.App.Writer, format)
	}
	if err != nil {
		return err
	}
	if broken > 0 {
		return fmt.Errorf("%s broken; each is listed with its fix", words.Count(broken, "thing is", "things are"))
	}
	if isForPeople {
		out.succeed("Nothing is broken; %s.", words.Count(warnings, "warning", "warnings"))
	}
	return nil
}

// printSiteReport shows only what is amiss with a site of a network.
func (c *console) printSiteReport(address string, report doctor.Report) {
	if !c.quiet || report.Broken > 0 {
		fmt.Println(words.Printable(address + ": " + cmp.Or(report.Obstacle, words.Count(report.Passed, "check passes", "checks pass"))))
	}
	c.printFindings(slices.DeleteFunc(slices.Clone(report.Findings), func(one doctor.Finding) bool { return one.Fix == "" }))
}

// printFindings gives a fix a line of its own, since a column of them would fit no terminal.
func (c *console) printFindings(all []doctor.Finding) {
	for _, one := range all {
		if c.quiet && !one.IsBroken() {
			continue
		}
		fmt.Printf("%-8s %-13s %s\n", one.Verdict, one.Check, words.Printable(one.Text))
		if one.Fix != "" {
			fmt.Printf("%22s %s\n", "", "Fix: "+words.Printable(one.Fix))
		}
	}
}

func findingsTable(report doctor.Report) *table {
	result := &table{columns: []string{"check", "status", "finding", "fix"}}
	for _, one := range report.Findings {
		result.add(one.Check, string(one.Verdict), one.Text, nonZero(one.Fix))
	}
	return result
}
