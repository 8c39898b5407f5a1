//go:build !linux

package process

import "context"

// HideArguments has no means here. QUEUETY_WORKER_DSN keeps a password out of ps.
func HideArguments([]string, func(int) bool) {}

// ReapOrphans is not needed: only in a Linux container is the worker process 1.
func ReapOrphans(context.Context) {}
