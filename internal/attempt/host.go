package attempt

import "context"

// Host is what the worker's database does for a running Go handler.
// Request is a type parameter because its package imports this one.
type Host[Request any] interface {
	Dispatch(ctx context.Context, request Request) (int64, error)
	// SaveProgress stores JSON in the heartbeat_data of a job that is still ours.
	SaveProgress(ctx context.Context, job *Job, progress []byte) error
	// Option and PostMeta return values as WordPress has stored them.
	Option(ctx context.Context, name string) (stored []byte, found bool, err error)
	PostMeta(ctx context.Context, postID int64, key string) (stored []byte, found bool, err error)
}
