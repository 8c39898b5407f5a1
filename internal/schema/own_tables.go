package schema

type ownTable struct{ Name, Columns string }

// OwnTables are the worker's own, in the latest format. A change to one needs a migration.
// None refers to a row of the plugin's by its id alone, because those ids start again when the plugin's tables are truncated.
var OwnTables = []ownTable{
	{"worker_state", `
		name  VARCHAR(64) NOT NULL PRIMARY KEY,
		value MEDIUMTEXT NOT NULL`},
	{"worker_limits", `
		handler         VARCHAR(255) COLLATE utf8mb4_bin NOT NULL,
		source          VARCHAR(16) NOT NULL,
		max_runs        BIGINT NOT NULL,
		window_ms       BIGINT NOT NULL,
		further_windows VARCHAR(1024) NULL COMMENT 'MAX/MILLISECONDS of each, with spaces between',
		expires_at      DATETIME(3) NULL COMMENT 'UTC',
		given_at        DATETIME NULL DEFAULT CURRENT_TIMESTAMP COMMENT 'the clock of logs.created_at',
		PRIMARY KEY (handler, source)`},
	{"worker_finishes", `
		job_id    BIGINT UNSIGNED NOT NULL PRIMARY KEY,
		logged_at DATETIME(6) NOT NULL COMMENT 'the clock of logs.created_at',
		KEY idx_logged (logged_at)`},
	{"worker_handlers", `
		name    VARCHAR(255) COLLATE utf8mb4_bin NOT NULL PRIMARY KEY,
		seen_at DATETIME NOT NULL COMMENT 'UTC'`},
	{"worker_callbacks", `
		id          BIGINT UNSIGNED NOT NULL AUTO_INCREMENT PRIMARY KEY,
		callback    MEDIUMTEXT NOT NULL COMMENT 'JSON',
		worker_id   BIGINT NOT NULL COMMENT 'who has reserved it, or 0'`},
	{"worker_workers", `
		id         BIGINT NOT NULL PRIMARY KEY,
		host       VARCHAR(255) NOT NULL,
		pid        INT NOT NULL,
		queues     TEXT NOT NULL,
		slots      INT NOT NULL,
		started_at DATETIME NOT NULL COMMENT 'UTC',
		beat_at    DATETIME(3) NOT NULL COMMENT 'UTC'`},
	{"worker_claims", `
		job_id        BIGINT UNSIGNED NOT NULL PRIMARY KEY,
		job_created   BIGINT NOT NULL COMMENT 'TO_SECONDS(jobs.created_at)',
		worker_id     BIGINT NOT NULL COMMENT '0 once the claim has ended',
		token         BIGINT NOT NULL,
		attempt       TINYINT UNSIGNED NOT NULL,
		crashes       TINYINT UNSIGNED NOT NULL,
		is_last       BOOL NOT NULL,
		retry_seconds INT UNSIGNED NOT NULL,
		owes_burial   BOOL NOT NULL,
		claimed_at    DATETIME NOT NULL COMMENT 'the clock of logs.created_at',
		returned      BOOL NOT NULL DEFAULT FALSE COMMENT 'by its handler, ahead of its deferred work'`},
	{"worker_quotas", `
		source     VARCHAR(16) NOT NULL,
		name       VARCHAR(255) COLLATE utf8mb4_bin NOT NULL COMMENT 'of the quota, or of the handler that declares',
		definition MEDIUMTEXT NOT NULL COMMENT 'JSON',
		PRIMARY KEY (source, name)`},
	{"worker_quota_running", `
		token     BIGINT NOT NULL,
		job_id    BIGINT UNSIGNED NOT NULL,
		meter     VARBINARY(255) NOT NULL,
		units     BIGINT NOT NULL,
		keep_ms   BIGINT NOT NULL,
		worker_id BIGINT NOT NULL,
		PRIMARY KEY (token, job_id, meter),
		KEY idx_meter (meter, units)`},
	{"worker_quota_keys", `
		meter      VARBINARY(255) NOT NULL PRIMARY KEY,
		series     BIGINT NOT NULL,
		spent      BIGINT NOT NULL DEFAULT 0 COMMENT 'the running total',
		units      BIGINT NOT NULL DEFAULT 0 COMMENT 'its last step',
		ended_at   DATETIME(6) NULL COMMENT 'UTC',
		keep_ms    BIGINT NOT NULL DEFAULT 0,
		held_until DATETIME(6) NULL COMMENT 'UTC',
		turn_of    BIGINT NOT NULL DEFAULT 0,
		turn_until DATETIME(6) NULL COMMENT 'UTC',
		backoff    INT NOT NULL DEFAULT 0 COMMENT 'seconds'`},
	{"worker_quota_spends", `
		series     BIGINT NOT NULL,
		ended_at   DATETIME(6) NOT NULL COMMENT 'UTC',
		spent      BIGINT NOT NULL,
		units      BIGINT NOT NULL,
		expires_at DATETIME(6) NOT NULL COMMENT 'UTC',
		PRIMARY KEY (series, ended_at, spent),
		KEY idx_expires (expires_at)`},
	{"worker_burials", `
		id        BIGINT UNSIGNED NOT NULL AUTO_INCREMENT PRIMARY KEY,
		burial    MEDIUMTEXT NOT NULL COMMENT 'JSON',
		worker_id BIGINT NOT NULL COMMENT 'who has reserved it, or 0',
		buried_at DATETIME NOT NULL COMMENT 'UTC'`},
}
