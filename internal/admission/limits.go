package admission

import (
	"context"
	"errors"
	"strings"
	"sync"

	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// Limits sets rate limits, and reports on them and on quotas. Its answers cover all workers on the database. It is safe for concurrent use.
type Limits struct {
	db *database.DB

	mu      sync.Mutex
	inquiry *Admission
}

// NewLimits returns those of a site whose tables are prepared.
func NewLimits(db *database.DB) *Limits {
	return &Limits{db: db, inquiry: newInquiry(db)}
}

// Set stores a rule in place of its source's rule for any spelling of the name, or removes that if the rule has no limit.
func (l *Limits) Set(ctx context.Context, rule rows.Rule) error {
	if strings.TrimSpace(rule.Handler) == "" {
		return errors.New("the handler name is empty")
	}
	if err := rule.Limit.Check(rule.Handler); err != nil {
		return err
	}
	stored, err := Rules(ctx, l.db)
	if err == nil {
		err = saveRule(ctx, l.db, rule)
	}
	for _, other := range stored {
		if err == nil && other.Source == rule.Source && other.Handler != rule.Handler && rows.Fold(other.Handler) == rows.Fold(rule.Handler) {
			err = saveRule(ctx, l.db, rows.Rule{Handler: other.Handler, Source: other.Source})
		}
	}
	return err
}
