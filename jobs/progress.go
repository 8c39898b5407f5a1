package jobs

import (
	"context"
	"fmt"
)

// Progress stores a value in the heartbeat_data of the running job, as Heartbeat::beat does in PHP.
// ctx must be the handler's, and progress must encode as a JSON object or list. Each call is a write.
//
// There is no need to call it to keep a long job alive: the worker renews its claims by itself.
func Progress(ctx context.Context, progress any) error {
	s, err := scopeOf(ctx)
	if err != nil {
		return fmt.Errorf("report progress: %w", err)
	}
	encoded, err := EncodePayload(progress)
	if err != nil {
		return fmt.Errorf("report progress: %w", err)
	}
	return s.runner.host.SaveProgress(ctx, s.job, encoded)
}
