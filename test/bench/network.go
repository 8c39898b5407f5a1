package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/queuety-worker/queuety-worker/test/rig"
)

// network is a bench whose site is a multisite network.
type network struct {
	bench
	sites int
}

// onNetwork makes a section that has a new network to itself, on a server that does not sync, since it creates thousands of tables.
func onNetwork(sites int, measure func(*network, context.Context) ([]figure, error)) func(*bench, context.Context) ([]figure, error) {
	return func(b *bench, ctx context.Context) (figures []figure, err error) {
		n := &network{bench: *b, sites: max(b.count(sites), 2)}
		n.server, n.db, n.site = nil, nil, nil
		if n.dir, err = os.MkdirTemp("", "queuety-bench-"); err != nil {
			return nil, err
		}
		defer func() { err = errors.Join(err, n.tearDown()) }()
		if err := n.install(ctx); err != nil {
			return nil, err
		}
		return measure(n, ctx)
	}
}

func (n *network) install(ctx context.Context) (err error) {
	if n.server, err = rig.StartServer(context.WithoutCancel(ctx), rig.ServerOptions{Engine: n.engine}); err != nil {
		return err
	}
	if n.db, err = n.server.NewDatabase(ctx); err != nil {
		return err
	}
	if err := n.installSite(ctx, rig.SiteOptions{Multisite: true}); err != nil {
		return err
	}
	for _, args := range [][]string{{"schema", "install"}, {"schema", "install", "--table-prefix=wp_2_"}, {"flush", "--table-prefix=wp_2_"}} {
		if _, err := n.runWorker(ctx, launch{args: args}); err != nil {
			return err
		}
	}
	// The other sites are copies of the second, with the tables that a boot and a job need.
	var tables []string
	err = n.db.SQL.SelectContext(ctx, &tables, `SELECT SUBSTRING(table_name, 6) FROM information_schema.tables WHERE table_schema = DATABASE()
		AND table_name REGEXP '^wp_2_(options|queuety_(jobs|logs|queue_states|workflows|batches|locks|webhooks|schedules|worker_.*))$'`)
	for site := 3; err == nil && site <= n.sites; site++ {
		for _, table := range tables {
			err = cmp.Or(err, n.exec(ctx, fmt.Sprintf("CREATE TABLE wp_%d_%s LIKE wp_2_%[2]s", site, table)))
		}
		err = cmp.Or(err,
			n.exec(ctx, fmt.Sprintf(`INSERT INTO wp_%d_options SELECT option_id, REPLACE(option_name, 'wp_2_', 'wp_%[1]d_'),
				REPLACE(option_value, '/second', '/%06[1]d'), autoload FROM wp_2_options`, site)),
			n.exec(ctx, `INSERT INTO wp_blogs (blog_id, site_id, domain, path, registered, last_updated) VALUES (?, 1, ?, ?, NOW(), NOW())`,
				site, rig.SiteHost, fmt.Sprintf("/%06d/", site)))
	}
	return cmp.Or(err, n.createNumbers(ctx), os.WriteFile(n.path("trace"), nil, 0o600))
}

func (n *network) addTo(ctx context.Context, site int, q *backlog) error {
	return n.exec(ctx, `INSERT INTO `+prefixOf(site)+`queuety_jobs (handler, payload, available_at)
		SELECT ?, ?, UTC_TIMESTAMP() FROM numbers WHERE n < ?`, phpHandler, fmt.Sprintf(`{"tag":%q,"wait_ms":%d}`, q.tag, q.wait.Milliseconds()), q.jobs)
}

// timeJob returns the milliseconds from the insert of a job to its start.
func (n *network) timeJob(ctx context.Context, site int) (float64, error) {
	n.nextID++
	job := &backlog{jobs: 1, tag: fmt.Sprint("timed-", n.nextID)}
	if err := cmp.Or(pause(ctx, idleGap()), n.addTo(ctx, site, job)); err != nil {
		return 0, err
	}
	return n.waitOf(ctx, job, time.Now(), time.Minute)
}

func (n *network) startWorker(ctx context.Context) *process {
	return n.bench.startWorker(ctx, launch{args: []string{"work", "--network", fourSlots}, php: true})
}

func (n *network) busy(ctx context.Context) ([]figure, error) {
	const jobs = 100
	for site := 1; site <= n.sites; site++ {
		if err := n.addTo(ctx, site, &backlog{jobs: jobs, tag: "busy", wait: 20 * time.Millisecond}); err != nil {
			return nil, err
		}
	}
	worker := n.startWorker(ctx)
	defer worker.kill()
	var connections, memory float64
	err := poll(ctx, 150*time.Millisecond, time.Now().Add(3*time.Minute), func() (bool, error) {
		var open int
		err := n.server.Root.GetContext(ctx, &open, `SELECT COUNT(*) FROM information_schema.processlist WHERE user = ?`, n.db.User)
		connections, memory = max(connections, float64(open-n.db.SQL.Stats().OpenConnections)), max(memory, worker.pssMB())
		starts, badTrace := n.starts("busy")
		return len(starts) >= jobs*n.sites, cmp.Or(err, badTrace)
	})
	work := fmt.Sprintf("A network of %d sites with %d jobs of 20 ms on each, 4 slots", n.sites, jobs)
	return []figure{
		{work: work + ": most connections", ours: connections, target: atMost(30), worst: true},
		{work: work + ": most memory of all its processes", ours: memory, unit: "MB", target: atMost(400), worst: true},
		{work: work + ": time for all", ours: time.Since(worker.started).Seconds(), unit: "s"},
	}, cmp.Or(err, worker.stop())
}

func (n *network) idle(ctx context.Context) ([]figure, error) {
	worker := n.startWorker(ctx)
	defer worker.kill()
	// It first boots each site once, and then has no process but PHP's parent.
	var settled time.Duration
	if err := poll(ctx, 250*time.Millisecond, time.Now().Add(10*time.Minute), func() (bool, error) {
		if len(family(worker.pid)) > 2 {
			settled = time.Since(worker.started)
		}
		return time.Since(worker.started) > settled+2*time.Second, nil
	}); err != nil {
		return nil, err
	}
	period := n.span(10 * time.Second)
	cpuBefore := worker.cpu()
	before, err := n.statementsSoFar(ctx)
	if err := cmp.Or(err, pause(ctx, period)); err != nil {
		return nil, err
	}
	after, err := n.statementsSoFar(ctx)
	cpu := worker.cpu() - cpuBefore

	var waits []float64
	for site := n.sites; err == nil && site > n.sites-n.rounds(3); site-- {
		var waited float64
		waited, err = n.timeJob(ctx, site)
		waits = append(waits, waited)
	}
	if err != nil {
		return nil, err
	}
	work := fmt.Sprintf("A network of %d idle sites", n.sites)
	return []figure{
		{work: work + ": queries", ours: float64(after-before-1) / period.Seconds(), unit: "a second", target: atMost(50)},
		{work: work + ": CPU of all its processes", ours: 100 * cpu.Seconds() / period.Seconds(), unit: "% of a core", target: atMost(5)},
		{work: work + ": longest wait of a new job, with its site's boot", ours: slices.Max(waits), unit: "ms", target: under(2000), worst: true},
		{work: work + ": from the start until all have been asked for their tables", ours: settled.Seconds(), unit: "s"},
	}, worker.stop()
}

func (n *network) fair(ctx context.Context) ([]figure, error) {
	worker := n.startWorker(ctx)
	defer worker.kill()
	backlog := &backlog{jobs: max(n.count(50_000), 5000), tag: "backlog", wait: time.Millisecond}
	_, err := n.timeJob(ctx, 2)
	err = cmp.Or(err, n.addTo(ctx, 1, backlog), poll(ctx, 50*time.Millisecond, time.Now().Add(time.Minute), func() (bool, error) {
		starts, err := n.starts(backlog.tag)
		return len(starts) > 500, err
	}))
	var waits []float64
	for i := 0; err == nil && i < n.rounds(10); i++ {
		var waited float64
		waited, err = n.timeJob(ctx, 2)
		waits = append(waits, waited)
	}
	if starts, badTrace := n.starts(backlog.tag); err != nil || badTrace != nil || len(starts) == backlog.jobs {
		return nil, cmp.Or(err, badTrace, errors.New("the backlog ran out too soon"))
	}
	return []figure{{
		work: fmt.Sprintf("Longest wait of a job on a quiet site, beside one with %s jobs", grouped(backlog.jobs)),
		ours: slices.Max(waits), unit: "ms", target: under(1000), worst: true,
	}}, worker.stop()
}
