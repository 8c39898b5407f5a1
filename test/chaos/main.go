// Command chaos runs a fleet of workers under faults and audits the result. It needs Linux; scripts/chaos runs it.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/queuety-worker/queuety-worker/test/rig"
)

type settings struct {
	seed       uint64
	jobs, rate int
	engine     rig.Engine
	calm       bool
}

func main() {
	if err := run(os.Args[1:]); err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "chaos:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	chosen, err := parseArguments(args)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()

	s := &stage{engine: chosen.engine, log: os.Stderr}
	if s.dir, err = os.MkdirTemp("", "queuety-chaos-"); err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "==> Seed %d: building the worker, and starting %s and WordPress\n", chosen.seed, chosen.engine)
	s.program = s.path("worker")
	var r report
	if err = buildWorker(ctx, s.program); err == nil {
		r, err = chosen.play(ctx, s)
	}
	if err == nil {
		fmt.Print(r)
	}
	switch {
	case ctx.Err() != nil:
		return errors.Join(errors.New("interrupted"), os.RemoveAll(s.dir))
	case err == nil && len(r.Violations) == 0:
		return os.RemoveAll(s.dir)
	case err == nil:
		err = errors.New("the audit failed")
	}
	return fmt.Errorf("%w\nThe workers' output and the handlers' records are in %s", err, s.dir)
}

func (chosen settings) play(ctx context.Context, s *stage) (report, error) {
	rounds := newPlan(chosen.seed, chosen.jobs, chosen.rate)
	if chosen.calm {
		return s.play(ctx, rounds, nil)
	}
	schedule := newSchedule(chosen.seed, time.Duration(len(rounds))*time.Second)
	return s.play(ctx, rounds, func(ctx context.Context) error { return s.follow(ctx, schedule) })
}

func parseArguments(args []string) (chosen settings, err error) {
	flags := flag.NewFlagSet("scripts/chaos", flag.ContinueOnError)
	flags.Uint64Var(&chosen.seed, "seed", 1, "the `NUMBER` that decides the jobs and the faults")
	flags.IntVar(&chosen.jobs, "jobs", 100_000, "dispatch `N` jobs")
	flags.IntVar(&chosen.rate, "rate", 0, "dispatch `N` jobs a second (default 400, or 2000 with --calm)")
	flags.BoolVar(&chosen.calm, "calm", false, "inject no faults, and require that the workers and their tables do not grow")
	engine := flags.String("engine", "mariadb", "`mariadb`, or mysql after scripts/deps mysql")
	if err := flags.Parse(args); err != nil {
		return chosen, err
	}
	if chosen.rate == 0 {
		chosen.rate = map[bool]int{false: 400, true: 2000}[chosen.calm]
	}

	var known bool
	chosen.engine, known = map[string]rig.Engine{"mariadb": rig.MariaDB, "mysql": rig.MySQL}[*engine]
	switch {
	case flags.NArg() > 0:
		return chosen, fmt.Errorf("%q is not a flag; see scripts/chaos --help", flags.Arg(0))
	case !known:
		return chosen, fmt.Errorf("--engine is %q, but must be mariadb or mysql", *engine)
	case chosen.jobs < 1 || chosen.rate < 1:
		return chosen, errors.New("--jobs and --rate must be 1 or more")
	}
	return chosen, nil
}
