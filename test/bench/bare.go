package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"time"
)

const (
	bareConnections = 2
	bareRange       = 250
)

// bareRate is the jobs a second of SQL that writes a worker's rows and does nothing else: it looks for
// no job and runs none. Each connection has its own half of the ids, so neither waits for the other's locks.
func (b *bench) bareRate(ctx context.Context, jobs int) (float64, error) {
	q := &backlog{jobs: jobs, handler: goHandler}
	if err := b.startWith(ctx, q); err != nil {
		return 0, err
	}
	var connections sync.WaitGroup
	failures := make([]error, bareConnections)
	started := time.Now()
	for i := range bareConnections {
		connections.Go(func() {
			failures[i] = b.workBare(ctx, q.first+jobs*i/bareConnections, q.first+jobs*(i+1)/bareConnections)
		})
	}
	connections.Wait()
	elapsed := time.Since(started)
	if err := errors.Join(failures...); err != nil {
		return 0, fmt.Errorf("bare SQL: %w", err)
	}
	return float64(jobs) / elapsed.Seconds(), b.verify(ctx, q, jobs)
}

// workBare takes the ids in [first, end). Values are written into the statements, which saves a prepare for each.
func (b *bench) workBare(ctx context.Context, first, end int) error {
	pool, err := sql.Open("mysql", b.db.DSN)
	if err != nil {
		return err
	}
	defer pool.Close()
	conn, err := pool.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	if _, err := conn.ExecContext(ctx, "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED"); err != nil {
		return err
	}

	for ; first < end; first += bareRange {
		ids := fmt.Sprintf("id BETWEEN %d AND %d", first, min(first+bareRange, end)-1)
		if err := execAll(ctx, conn, "BEGIN"); err != nil {
			return err
		}
		logs, err := lockAndRead(ctx, conn, ids)
		if err != nil {
			return err
		}
		err = execAll(ctx, conn,
			"UPDATE wp_queuety_jobs SET status = 'processing', reserved_at = NOW(), attempts = attempts + 1 WHERE "+ids,
			"COMMIT",
			"BEGIN",
			"UPDATE wp_queuety_jobs SET status = 'completed', completed_at = NOW() WHERE "+ids,
			"INSERT INTO wp_queuety_logs (job_id, handler, queue, event, attempt, duration_ms) VALUES "+logs,
			"COMMIT")
		if err != nil {
			return err
		}
	}
	return nil
}

// lockAndRead returns the values of the jobs' log rows.
func lockAndRead(ctx context.Context, conn *sql.Conn, ids string) (string, error) {
	rows, err := conn.QueryContext(ctx, "SELECT id, handler, queue, payload FROM wp_queuety_jobs WHERE "+ids+" FOR UPDATE")
	if err != nil {
		return "", err
	}
	defer rows.Close()
	var logs []byte
	for separator := ""; rows.Next(); separator = "," {
		var id, handler, queue, payload sql.RawBytes
		if err := rows.Scan(&id, &handler, &queue, &payload); err != nil {
			return "", err
		}
		logs = fmt.Appendf(logs, "%s(%s,'%s','%s','started',1,NULL),(%[2]s,'%s','%s','completed',1,0)", separator, id, handler, queue)
	}
	return string(logs), rows.Err()
}

func execAll(ctx context.Context, conn *sql.Conn, statements ...string) error {
	for _, statement := range statements {
		if _, err := conn.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}
