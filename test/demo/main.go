// Command demo runs a few jobs on a throwaway site, and fails unless they end as it announced. scripts/demo runs it.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
)

func main() {
	// With SIGPIPE, a reader that leaves early, as head does, still lets the demo clean up.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	defer stop()

	var s stage
	err := s.setUp(ctx)
	if err == nil {
		err = s.play(ctx)
	}
	// Ctrl-C can end a child before its signal is noticed here, so the cause is judged after the clean-up.
	cleanUpErr := s.tearDown()
	if ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	if err = errors.Join(err, cleanUpErr); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1) //nolint:gocritic // the signals need no releasing at exit
	}
	heading("Every job ended as announced. The database and the site have been removed.")
}

func heading(text string) {
	fmt.Println("\n==>", text)
}
