package dashboard

import (
	"context"

	"github.com/queuety-worker/queuety-worker/internal/policy"
)

// keysShown is how many keys of each quota are on the overview.
const keysShown = 5

// quotaKey is one key of a quota, by the window that holds it or else is fullest.
type quotaKey struct {
	Quota   string `json:"quota"`
	Rule    string `json:"rule"`
	Problem string `json:"problem"`
	// Key is nil for a quota that has none.
	Key     *string `json:"key"`
	Window  string  `json:"window"`
	Max     int64   `json:"max"`
	Used    int64   `json:"used"`
	Cause   string  `json:"cause"`
	FreesIn int64   `json:"freesIn"`
}

func (d *dashboard) readQuotas(ctx context.Context) (keys []quotaKey, more bool, err error) {
	usages, err := d.limiter.Quotas(ctx, nil)
	keys = []quotaKey{}
	for _, usage := range usages {
		if usage.Malformed != "" {
			keys = append(keys, quotaKey{Quota: usage.Handlers[0], Problem: usage.Malformed})
		}
		more = more || len(usage.Keys) > keysShown
		for _, key := range usage.Keys[:min(len(usage.Keys), keysShown)] {
			shown := quotaKey{Quota: usage.Name, Rule: usage.String(), Cause: key.Cause, FreesIn: policy.WholeSeconds(key.Wait)}
			if usage.Per != "" {
				shown.Key = &key.Key
			}
			fullest := -1.0
			for i, w := range usage.Windows {
				if share := float64(key.Used[i]) / float64(w.Max); w.String() == key.Cause || (share > fullest && shown.Window != key.Cause) || i == 0 {
					fullest, shown.Window, shown.Max, shown.Used = share, w.String(), w.Max, key.Used[i]
				}
			}
			keys = append(keys, shown)
		}
	}
	return keys, more, err
}
