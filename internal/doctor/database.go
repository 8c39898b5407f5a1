package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/queuety-worker/queuety-worker/internal/database"
	"github.com/queuety-worker/queuety-worker/internal/words"
)

const (
	// mostSkew allows for the time that the answer takes.
	mostSkew     = 5 * time.Second
	askTheServer = "look at the server's error log, and run doctor again"
)

func (e *examination) loseDatabase(why string) {
	e.noDatabase, e.noTables = why, why
}

func (e *examination) checkDatabase(ctx context.Context) (found findings) {
	var err error
	if e.DB == nil {
		err = e.OpenDatabase(ctx)
	}
	if err == nil {
		e.server, err = readServer(ctx, e.DB)
	}
	if err != nil {
		e.loseDatabase("the database cannot be used")
		return failure(err, "check --dsn, --tls-ca and --table-names, or the site's wp-config.php")
	}

	name, skipsLocked := describeServer(e.server.Version)
	if !skipsLocked {
		found.add(verdictBroken, name+" cannot skip locked rows", "upgrade to MySQL 8.0 or MariaDB 10.6, or later")
	}
	if e.server.ReadOnly {
		found.add(verdictBroken, name+" is read-only", "connect to the primary server, or run SET GLOBAL read_only = OFF there")
	}
	if e.server.LogsStatements {
		found.add(verdictBroken, name+" has binlog_format=STATEMENT, which refuses writes under READ COMMITTED", "set binlog_format to ROW or MIXED")
	}
	encryption := "without TLS"
	if e.server.Cipher != "" {
		encryption = "over TLS"
	}
	return found.orHealthy("%s, database %s, as %s, %s", name, e.server.Database, e.server.Account, encryption)
}

// describeServer reads the result of VERSION(), and reports whether that release has SKIP LOCKED.
func describeServer(version string) (name string, skipsLocked bool) {
	product, oldest := "MySQL", []int{8, 0}
	if strings.Contains(version, "MariaDB") {
		product, oldest = "MariaDB", []int{10, 6}
	}
	number, _, _ := strings.Cut(version, "-")
	var major, minor int
	_, _ = fmt.Sscanf(number, "%d.%d", &major, &minor) // what is no number is too old
	return product + " " + number, slices.Compare([]int{major, minor}, oldest) >= 0
}

func (e *examination) checkClock(context.Context) (found findings) {
	const (
		effect = "; this worker copes, but the plugin's own workers misread delays and claims"
		useUTC = "set default-time-zone='+00:00' on the server before the plugin's workers share it"
	)
	if offset := e.server.Offset; offset != 0 {
		found.add(verdictWarning, fmt.Sprintf("the database's clock is %+d minutes from UTC%s", offset, effect), useUTC)
	} else if e.server.LaterOffset != 0 {
		found.add(verdictWarning, "the database's clock leaves UTC for daylight saving time"+effect, useUTC)
	}
	if skew := e.server.Skew.Abs(); skew > mostSkew {
		found.add(verdictWarning, fmt.Sprintf("the clocks of the database and this machine are %s apart, which shifts the delays that PHP sets", skew.Round(time.Second)),
			"keep both clocks right with NTP")
	}
	return found.orHealthy("the database's clock is UTC, and agrees with this machine's")
}

func (e *examination) checkConnections(ctx context.Context) (found findings) {
	share, err := e.ConnectionBudget(e.Slots).Check(ctx)
	if err != nil {
		return failure(err, askTheServer)
	}
	if !share.IsEnough() {
		found.add(verdictWarning, share.String(), share.Fix())
	}
	limit := share.Cap
	return found.orHealthy("--workers=%d opens up to %d connections, and %d of %d are free (%s)",
		e.Slots, share.Opens(), limit.Most-limit.Used, limit.Most, limit.Setting)
}

func brokenIf(stopsWork bool) verdict {
	if stopsWork {
		return verdictBroken
	}
	return verdictWarning
}

func (e *examination) checkGrants(ctx context.Context) (found findings) {
	missing, err := missingGrants(ctx, e.DB, e.noTables == "")
	if err != nil {
		return failure(err, askTheServer)
	}
	var privileges []string
	for _, grant := range missing {
		if !slices.Contains(privileges, grant.Privilege) {
			privileges = append(privileges, grant.Privilege)
		}
	}
	for _, privilege := range privileges {
		lacks := slices.DeleteFunc(slices.Clone(missing), func(grant Grant) bool { return grant.Privilege != privilege })
		essential := slices.IndexFunc(lacks, func(grant Grant) bool { return grant.Essential })
		problem := fmt.Sprintf("%s lacks %s on %s", e.server.Account, privilege, lacks[max(essential, 0)].Table)
		if len(lacks) > 1 {
			problem += " and " + words.Count(len(lacks)-1, "other table", "other tables")
		}
		switch {
		case privilege == "CREATE":
			problem += ", so no worker can start until an administrator has run `queuety-worker schema upgrade` with their own --dsn"
		case essential < 0:
			problem += ", which commands such as dispatch, pause and purge need"
		case privilege == "SELECT":
			e.noTables = "the tables cannot be read"
		}
		found.add(brokenIf(essential >= 0), problem, "run "+grantStatement(privilege, e.server))
	}
	return found.orHealthy("%s has the privileges that a worker needs", e.server.Account)
}

func grantStatement(privilege string, server Server) string {
	at := max(strings.LastIndexByte(server.Account, '@'), 0)
	return fmt.Sprintf("GRANT %s ON %s.* TO %s@%s",
		privilege, database.QuoteName(server.Database), database.QuoteName(server.Account[:at]), database.QuoteName(strings.TrimPrefix(server.Account[at:], "@")))
}

func (e *examination) checkTables(ctx context.Context) (found findings) {
	if e.noTables != "" {
		return findings{{Verdict: verdictSkipped, Text: e.noTables}}
	}
	flaws, err := findFlaws(ctx, e.DB)
	if err != nil {
		found = failure(err, askTheServer)
	}
	for _, flaw := range flaws {
		found.add(brokenIf(flaw.StopsWork), flaw.Problem, flaw.Fix)
	}
	if found.count(verdictBroken) > 0 {
		e.noTables = "the tables are not in order"
	}
	return found.orHealthy("the plugin's tables are InnoDB, with all their columns and indexes")
}
