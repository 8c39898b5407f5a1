// Command bench measures a built worker against its speed targets. It needs Linux; scripts/bench runs it.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/queuety-worker/queuety-worker/test/rig"
)

// section is a group of figures that are measured together.
type section struct {
	name, about string
	measure     func(*bench, context.Context) ([]figure, error)
}

var defaultSections = []section{
	{"go", "no-op Go jobs against bare batched SQL, and at a larger backlog", (*bench).goThroughput},
	{"php", "no-op PHP jobs against the plugin's worker, and at a larger backlog", (*bench).phpThroughput},
	{"release", "no-op jobs against the program of --baseline", (*bench).release},
	{"spread", "no-op jobs over 500 queues and 2,000 handlers", (*bench).spread},
	{"large", "the wait behind 60 payloads of 8 MB, and the memory that they take", (*bench).large},
	{"burst", "a backlog of 300, where the plugin's worker is at its fastest", (*bench).burst},
	{"blocked", "delayed, blocked and foreign jobs in front", (*bench).blocked},
	{"fleet", "four workers on one database", (*bench).fleet},
	{"window", "the worst window of a rate limit under 8 workers", (*bench).window},
	{"allowance", "the share of a rate limit that is used", (*bench).allowance},
	{"behind", "the wait behind 100,000 limited jobs", (*bench).behindLimited},
	{"groups", "the wait behind the jobs of 1,000 full concurrency groups", (*bench).behindGroups},
	{"quota", "the units over a quota at an API, while workers are killed", (*bench).quotaUnderKills},
	{"quota-use", "the share of a quota that is used", (*bench).quotaAllowance},
	{"quota-hold", "the calls that follow a 429", (*bench).quotaHold},
	{"quota-behind", "the wait behind 1,000 keys or groups that are full, or keep coming free", (*bench).quotaBehind},
	{"quota-restart", "a restart among 10,000 and 100,000 full keys: the wait of another job, and the idle CPU", (*bench).quotaRestart},
	{"quota-rate", "no-op Go jobs under a quota with room", (*bench).quotaThroughput},
	{"outage", "the jobs that are buried, and the calls that are made, while an API is down", (*bench).outage},
	{"pickup", "from an insert to its handler, on an idle worker", (*bench).pickUp},
	{"idle", "the CPU and queries of an idle worker", (*bench).idle},
	{"slow-php", "200 PHP handlers that wait", (*bench).slowPHP},
	{"slow-go", "5,000 Go handlers that wait", (*bench).slowGo},
	{"dispatch", "the site's own dispatch during a drain", (*bench).dispatch},
	{"mixed", "quick, slow, failing, limited, batched and large jobs together", (*bench).mixed},
	{"starvation", "quick jobs that were claimed with slow ones", (*bench).starvation},
	{"workflows", "workflow steps", (*bench).workflows},
	{"distant", "a database 1 ms away", (*bench).distant},
	{"search", "searching a million jobs", (*bench).search},
	{"network-busy", "the connections and memory for 20 busy sites of a network", onNetwork(20, (*network).busy)},
	{"network-idle", "the CPU and queries for 200 idle sites, and a new job's wait", onNetwork(200, (*network).idle)},
	{"network-fair", "the wait on a quiet site beside one with 50,000 jobs", onNetwork(2, (*network).fair)},
	{"network-quiet", "the wait on a quiet site beside 12 that are flooded with actions", withActions(13, (*network).quietSite)},
	{"kinds", "jobs beside long actions, and an action behind another group's", withActions(2, (*network).kinds)},
}

var allSections = slices.Concat(defaultSections, shopSections(),
	[]section{{"history", "5 million log rows and a backlog of 1 million (slow: only by name or with all)", (*bench).history}})

type settings struct {
	sections []section
	engine   rig.Engine
	small    bool
	repeat   int
	// profiles is the folder for the worker's CPU profiles, if any are wanted.
	profiles string
	// worker and baseline are built copies of ./worker. The first is built if it is not given.
	worker, baseline string
}

func main() {
	if err := run(os.Args[1:]); err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(args []string) (err error) {
	chosen, err := parseArguments(args)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()

	b := &bench{settings: chosen}
	defer func() { err = errors.Join(err, b.tearDown()) }()
	if err := b.setUp(ctx); err != nil {
		return err
	}
	conditions, err := b.describeConditions(ctx)
	if err != nil {
		return err
	}

	// What was measured is printed even if a section fails or the run is interrupted.
	var figures []figure
	for _, s := range b.sections {
		measured, failure := b.measureSection(ctx, s)
		if ctx.Err() != nil {
			err = errors.Join(err, errors.New("interrupted"))
			break
		}
		if failure != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", s.name, failure))
		}
		figures = append(figures, measured...)
	}
	fmt.Printf("%s\n%s%s%s", formatTable(figures), conditions, b.describeShop(), describeDisturbances(b.disturbed))
	return err
}

func (b *bench) measureSection(ctx context.Context, s section) ([]figure, error) {
	b.section = s.name
	var rounds [][]figure
	for round := range b.repeat {
		fmt.Fprintf(os.Stderr, "==> %s (%d of %d): %s\n", s.name, round+1, b.repeat, s.about)
		start := readMachineTime()
		figures, err := s.measure(b, ctx)
		if err != nil {
			return nil, err
		}
		if stolen := readMachineTime().percentStolenSince(start); stolen >= disturbingPercent {
			b.disturbed = append(b.disturbed, fmt.Sprintf("%s, run %d (%.0f%%)", s.name, round+1, stolen))
		}
		rounds = append(rounds, figures)
	}
	return combine(rounds), nil
}

func programFlag(program *string) func(string) error {
	return func(file string) (err error) {
		if file, err = filepath.Abs(file); err == nil {
			*program, err = exec.LookPath(file)
		}
		return err
	}
}

func parseArguments(args []string) (chosen settings, err error) {
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	flags.BoolVar(&chosen.small, "small", false, "run at a fraction of the size, to check the benchmark itself")
	flags.IntVar(&chosen.repeat, "repeat", 1, "measure `N` times and report the median")
	flags.StringVar(&chosen.profiles, "profile", "", "write the worker's CPU profiles into this `FOLDER`, for go tool pprof FOLDER/SECTION-*")
	flags.Func("worker", "measure this built copy of test/bench/worker, a `FILE`, instead of building one", programFlag(&chosen.worker))
	flags.Func("baseline", "in the section release, compare with this built copy of test/bench/worker, a `FILE`", programFlag(&chosen.baseline))
	engine := flags.String("engine", "mariadb", "`mariadb`, or mysql after scripts/deps mysql")
	flags.Usage = func() {
		fmt.Fprintln(flags.Output(), "usage: scripts/bench [FLAGS] [all | shop | SECTION...]\nThe sections on a shop take about a minute each, and run only by name or with shop or all.")
		for _, s := range allSections {
			fmt.Fprintf(flags.Output(), "  %-13s %s\n", s.name, s.about)
		}
		flags.PrintDefaults()
	}

	var needsBaseline bool
	for {
		if err := flags.Parse(args); err != nil {
			return chosen, err
		}
		if flags.NArg() == 0 {
			break
		}
		name := flags.Arg(0)
		named := slices.DeleteFunc(slices.Clone(allSections), func(s section) bool { return name != "all" && name != s.name })
		if name == "shop" {
			named = shopSections()
		}
		if len(named) == 0 {
			return chosen, fmt.Errorf("there is no section %q; see scripts/bench --help", name)
		}
		if name == "release" {
			needsBaseline = true
		}
		chosen.sections, args = append(chosen.sections, named...), flags.Args()[1:]
	}
	if len(chosen.sections) == 0 {
		chosen.sections = defaultSections
	}
	if needsBaseline && chosen.baseline == "" {
		return chosen, errors.New("the section release needs --baseline")
	}

	var known bool
	if chosen.engine, known = map[string]rig.Engine{"mariadb": rig.MariaDB, "mysql": rig.MySQL}[*engine]; !known {
		return chosen, fmt.Errorf("--engine is %q, but must be mariadb or mysql", *engine)
	}
	if chosen.repeat < 1 {
		return chosen, fmt.Errorf("--repeat is %d, but must be 1 or more", chosen.repeat)
	}
	return chosen, nil
}
