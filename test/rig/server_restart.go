package rig

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Crash kills the server with SIGKILL and keeps its data. Only a Durable server is sure to keep what was committed.
func (s *Server) Crash() error {
	if !s.running() {
		return fmt.Errorf("crash %s: it is not running", s.Engine)
	}
	s.process.kill()
	return nil
}

// Restart brings a server that has crashed or shut down back on the same port and data, and waits until it answers.
func (s *Server) Restart(ctx context.Context) error {
	if s.running() {
		return fmt.Errorf("restart %s: it is still running", s.Engine)
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	binary, err := s.Engine.serverBinary()
	if err != nil {
		return err
	}

	// Some outgoing connection may have been given the port meanwhile.
	for err = s.launch(ctx, binary, s.options); errors.Is(err, errPortTaken); err = s.launch(ctx, binary, s.options) {
		time.Sleep(200 * time.Millisecond)
	}
	if err != nil {
		return fmt.Errorf("restart %s: %w", s.Engine, err)
	}
	return nil
}

func (s *Server) running() bool {
	if s.process == nil {
		return false
	}
	select {
	case <-s.process.exited:
		return false
	default:
		return true
	}
}
