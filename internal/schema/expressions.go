package schema

// DueSince is a job's available_at, which is UTC, in Unix seconds.
const DueSince = `TIMESTAMPDIFF(SECOND, '1970-01-01', available_at)`

// SameJob joins a claim to its job, and not to one that took the id after a truncation.
const SameJob = `claim.job_id = job.id AND claim.job_created = IFNULL(TO_SECONDS(job.created_at), 0)`
