package backlog

import (
	"context"
	"slices"

	"github.com/queuety-worker/queuety-worker/internal/rows"
)

// table is a jobs table in memory, where a job's id is its index plus one.
type table struct {
	jobs []tableJob
	now  int64
	// scanned counts the jobs that Scan has returned.
	scanned, surveys int
}

type tableJob struct {
	priority int
	handler  string
	group    string
	dueAt    int64
	parent   int64
	status   string
}

func (j *tableJob) need() rows.Need {
	return rows.Need{Handler: j.handler, Group: j.group}
}

func (t *table) add(n int, job tableJob) (lastID int64) {
	job.status = "pending"
	t.jobs = append(t.jobs, slices.Repeat([]tableJob{job}, n)...)
	return int64(len(t.jobs))
}

func (t *table) job(id int64) *tableJob {
	return &t.jobs[id-1]
}

func (t *table) isBlocked(job *tableJob) bool {
	return job.parent != 0 && t.job(job.parent).status != "completed"
}

func (t *table) isPendingIn(lane rows.Lane, id int64) bool {
	return t.job(id).status == "pending" && t.job(id).priority == lane.Priority
}

func (t *table) Survey(context.Context, rows.Survey) (rows.Survey, error) {
	t.surveys++
	survey := rows.Survey{Now: t.now, Newest: map[rows.Lane]int64{}}
	for i, job := range t.jobs {
		if job.status == "pending" {
			survey.Newest[rows.Lane{Priority: job.priority}] = int64(i + 1)
		}
	}
	return survey, nil
}

func (t *table) Scan(_ context.Context, lane rows.Lane, after, through int64, most int) (found []rows.Stored, _ error) {
	for id := after + 1; id <= through && len(found) < most; id++ {
		if job := t.job(id); t.isPendingIn(lane, id) {
			found = append(found, rows.Stored{ID: id, DueAt: job.dueAt, Lane: lane, Dependent: t.isBlocked(job), Need: job.need()})
		}
	}
	t.scanned += len(found)
	return found, nil
}

func (t *table) SkipTaken(_ context.Context, lane rows.Lane, after, through int64) (int64, error) {
	for after < through && (!t.isPendingIn(lane, after+1) || t.job(after+1).handler == "taken") {
		after++
	}
	return after, nil
}

func (t *table) SkipAlike(_ context.Context, model rows.Stored, now, through int64) (int64, error) {
	for id := model.ID + 1; id <= through; id++ {
		job := t.job(id)
		alike := job.need() == model.Need || model.Need == rows.Need{Handler: job.handler}
		if model.DueAt > now {
			alike = job.dueAt >= model.DueAt
		} else if model.Dependent {
			alike = job.parent == t.job(model.ID).parent
		}
		if !alike && t.isPendingIn(model.Lane, id) {
			return id - 1, nil
		}
	}
	return through, nil
}

func (t *table) Dependents(_ context.Context, parents []int64) (ids []int64, _ error) {
	for i, job := range t.jobs {
		if job.status == "pending" && slices.Contains(parents, job.parent) {
			ids = append(ids, int64(i+1))
		}
	}
	return ids, nil
}
