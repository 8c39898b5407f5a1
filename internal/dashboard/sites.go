package dashboard

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/admin"
	"github.com/queuety-worker/queuety-worker/internal/network"
)

const (
	// listTime is how long one refresh goes on to further sites, and siteTime how long it waits for one.
	listTime = time.Second
	siteTime = 3 * time.Second
)

type sitesPage struct {
	Now   int64      `json:"now"`
	Sites []siteView `json:"sites"`
	// HasHooks reports that events or actions are counted.
	HasHooks bool `json:"hasHooks"`
}

type siteView struct {
	ID      int64  `json:"id,string"`
	Address string `json:"address"`
	// States are its troubles, the worst first, or else what it is doing.
	States  []string `json:"states"`
	Problem string   `json:"problem"`
	// Figures is nil while they are unknown.
	Figures *siteFigures `json:"figures"`
}

type siteFigures struct {
	ReadAt     int64    `json:"readAt"`
	Due        count    `json:"due"`
	OldestWait float64  `json:"oldestWait"`
	Buried     count    `json:"buried"`
	FailedRuns int64    `json:"failedRuns"`
	Paused     []string `json:"paused"`
}

// siteStates are in the order of the list.
var siteStates = []string{"not served", "unreadable", "maintenance", "backlog", "buried jobs", "failing hooks", "paused", "starting", "unknown", "working", "due", "idle", "inactive"}

// siteList reads the sites in turns, the oldest reading first, where one refresh cannot reach them all. Its cache guards it.
type siteList struct {
	*Network
	readings map[int64]siteReading
}

type siteReading struct {
	at time.Time
	// health is nil if the site has no tables, or after err.
	health *admin.Health
	err    error
}

func (l *siteList) read(ctx context.Context) (sitesPage, error) {
	// Without the database, no state can be trusted.
	if _, err := admin.ReadClock(ctx, l.DB); err != nil {
		return sitesPage{}, err
	}
	sites, began, readings := l.Sites(), time.Now(), map[int64]siteReading{}
	slices.SortStableFunc(sites, func(a, b network.Site) int { return l.readings[a.ID].at.Compare(l.readings[b.ID].at) })
	for _, site := range sites {
		if readings[site.ID] = l.readings[site.ID]; time.Since(began) < listTime {
			readings[site.ID] = l.readSite(ctx, site.ID)
		}
	}
	if ctx.Err() != nil { // which is no site's fault
		return sitesPage{}, ctx.Err()
	}
	l.readings = readings
	views := convert(sites, l.viewOf)
	slices.SortFunc(views, func(a, b siteView) int {
		return cmp.Or(cmp.Compare(slices.Index(siteStates, a.States[0]), slices.Index(siteStates, b.States[0])),
			cmp.Compare(len(b.States), len(a.States)), strings.Compare(a.Address, b.Address))
	})
	return sitesPage{time.Now().Unix(), views, len(l.Kinds) > 0}, nil
}

func (l *siteList) readSite(ctx context.Context, id int64) siteReading {
	ctx, cancel := context.WithTimeout(ctx, siteTime)
	defer cancel()
	db, store, err := l.TablesOf(ctx, id)
	if db == nil || err != nil || (store == nil && len(l.Kinds) == 0) {
		return siteReading{at: time.Now(), err: err}
	}
	health, err := admin.ReadHealth(ctx, db, store != nil, l.Kinds)
	if errors.Is(err, context.DeadlineExceeded) {
		err = errors.New("its tables do not answer, and may be locked")
	}
	if err != nil {
		return siteReading{at: time.Now(), err: err}
	}
	return siteReading{at: time.Now(), health: &health}
}

func (l *siteList) viewOf(site network.Site) siteView {
	reading := l.readings[site.ID]
	view, health := siteView{ID: site.ID, Address: site.Address, Problem: l.problemOf(site)}, orZero(reading.health)
	if reading.health != nil {
		view.Figures = &siteFigures{
			ReadAt: reading.at.Unix(), Due: count{health.Due, health.IsCut && health.Due > 0}, OldestWait: health.OldestWait.Seconds(),
			Buried: count{health.Buried, health.IsCut && health.Buried > 0}, FailedRuns: health.FailedRuns, Paused: health.Paused,
		}
	} else if reading.err != nil {
		view.Problem = cmp.Or(view.Problem, sentence(reading.err.Error()))
	}
	applies := map[string]bool{
		"not served": site.Err != nil, "unreadable": site.Err == nil && reading.err != nil, "maintenance": l.InMaintenance(),
		"backlog": health.IsLate(), "buried jobs": health.Buried > 0, "failing hooks": health.IsFailing, "paused": len(health.Paused) > 0,
	}
	if view.States = slices.DeleteFunc(slices.Clone(siteStates), func(state string) bool { return !applies[state] }); len(view.States) == 0 {
		view.States = []string{activityOf(site, reading.health)}
	}
	return view
}

func activityOf(site network.Site, health *admin.Health) string {
	switch {
	case site.State == network.Starting || site.State == network.Inactive:
		return string(site.State)
	case health == nil:
		return "unknown"
	case site.State == network.Working:
		return "working"
	case health.Due > 0 || site.State == network.Waiting:
		return "due"
	}
	return "idle"
}
