//go:build !linux

package app

import "context"

// hideArguments has no means here. QUEUETY_WORKER_DSN keeps a password out of ps.
func hideArguments([]string, func(int) bool) {}

// reapOrphans is not needed: only in a Linux container is the worker process 1.
func reapOrphans(context.Context) {}
