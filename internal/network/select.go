package network

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/timing"
)

// sitesPerQuery keeps a query short, and the tables that it holds open few.
const sitesPerQuery = 25

// selectEach runs many SELECTs of one row each, which come without that word, in few queries.
// It calls got for each: with its columns in fields, or with the fault of its tables.
// One that meets a locked table keeps that fault, without a query, until retryLocked gets through.
func (n *Tables) selectEach(ctx context.Context, selects []string, fields []any, got func(i int, fault error)) error {
	var ask func(which []int) error
	ask = func(which []int) error {
		var branches []string
		for _, i := range which {
			branches = append(branches, fmt.Sprintf(`(SELECT %d, %s)`, i, selects[i]))
		}
		var i int
		err := n.Base.Reserved().Each(ctx, strings.Join(branches, ` UNION ALL `), nil, func(row *sql.Rows) error {
			err := row.Scan(append([]any{&i}, fields...)...)
			if err == nil {
				got(i, nil)
			}
			return err
		})
		switch {
		case !database.IsTableFault(err) && !database.IsLocked(err):
			return err
		case len(which) == 1:
			if got(which[0], err); database.IsLocked(err) {
				n.locked.Store(selects[which[0]], err)
			}
			return nil
		}
		// One by one and not by halves, each of which would wait for the lock again.
		for one := range slices.Chunk(which, 1) {
			if err := ask(one); err != nil {
				return err
			}
		}
		return nil
	}
	var open []int
	for i, query := range selects {
		if fault, isLocked := n.locked.Load(query); isLocked {
			got(i, fault.(error))
		} else {
			open = append(open, i)
		}
	}
	for which := range slices.Chunk(open, sitesPerQuery) {
		if err := ask(which); err != nil {
			return err
		}
	}
	return nil
}

// retryLocked tries the SELECTs that have met a locked table, one at a time, until ctx ends.
func (n *Tables) retryLocked(ctx context.Context) {
	for ctx.Err() == nil {
		for query := range n.locked.Range {
			timed, cancel := context.WithTimeout(ctx, patience)
			if err := n.Base.Reserved().Each(timed, fmt.Sprint(`SELECT `, query), nil, func(*sql.Rows) error { return nil }); !database.IsLocked(err) {
				n.locked.Delete(query)
			}
			cancel()
		}
		timing.Sleep(ctx, lookInterval)
	}
}
