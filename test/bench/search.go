package main

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

var searchStop = regexp.MustCompile(`--before=(\d+)`)

// search looks for the oldest job, which is the furthest that a search can have to go.
func (b *bench) search(ctx context.Context) (figures []figure, err error) {
	history := &backlog{jobs: b.count(1_000_000), handler: goHandler, padding: 100}
	err = cmp.Or(b.startWith(ctx, history),
		b.exec(ctx, `UPDATE wp_queuety_jobs SET handler = 'wanted', payload = ? WHERE id = 1`, `{"name":"M\u00fcller","city":"\u041a\u0438\u0457\u0432"}`))
	if err != nil {
		return nil, err
	}
	// The database can rule out no row for a text without ASCII.
	for _, text := range []string{"müller", "київ"} {
		list, err := b.runWorker(ctx, launch{args: []string{"list", "--search=" + text}})
		if err != nil {
			return nil, err
		}
		searched := history.jobs
		if stop := searchStop.FindStringSubmatch(list.output.String()); stop != nil {
			next, _ := strconv.Atoi(stop[1])
			searched -= next - 1
		} else if !strings.Contains(list.output.String(), "wanted") {
			return nil, fmt.Errorf("the search for %s missed its job: %s", text, &list.output)
		}
		work := fmt.Sprintf("`list --search=%s` on %s jobs: ", text, grouped(history.jobs))
		figures = append(figures,
			figure{work: work + "time to answer", ours: milliseconds(list.elapsed), unit: "ms", target: atMost(2000)},
			figure{work: work + "share searched", ours: 100 * float64(searched) / float64(history.jobs), unit: "%"})
	}
	return figures, nil
}
