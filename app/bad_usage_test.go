package app_test

import (
	"strings"
	"testing"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
)

func TestBadUsageIsRefused(t *testing.T) {
	env := goOnly(t)
	env.MustRun("recover") // creates the worker's own tables
	env.Add("go", `{}`)

	for line, want := range map[string][]string{
		"toil":                                  {`unknown command "toil"`, "work, flush"},
		"--quiet":                               {"command is missing", "work, flush"},
		"schema":                                {"command is missing", "schema install"},
		"schema drop":                           {`unknown command "drop"`, "schema upgrade"},
		"flush --wokers=2":                      {"unknown flag --wokers", "--help"},
		"flush -x":                              {"unknown flag -x", "--help"},
		"status --workers=2":                    {"unknown flag --workers", "status --help"},
		"flush --dns=" + harness.WrongPassword:  {"unknown flag --dns"},
		"flush --queue":                         {"--queue needs a value"},
		"flush --queue --once":                  {"--queue needs a value"},
		"flush mail":                            {`unexpected argument "mail"`, "--queue=mail"},
		"flush --once false":                    {`unexpected argument "false"`},
		"flush --once=maybe":                    {"once", "maybe", "true"},
		"flush --workers=0":                     {"--workers", "from 1"},
		"flush --workers=-1":                    {"--workers", "from 1"},
		"flush --workers=four":                  {`--workers is "four"`, "whole number"},
		"flush --workers=2 --max-workers=4":     {"either --workers"},
		"flush --min-workers=2":                 {"--min-workers needs --max-workers"},
		"flush --min-workers=3 --max-workers=2": {"--min-workers", "from 1 to 2"},
		"flush --max-workers=0":                 {"--max-workers", "from 1"},
		"work --retain=-30d":                    {`--retain is "-30d"`},
		"flush --url=example.test":              {"--url", "--path"},
		"flush --table-names=wp_tasks":          {"--table-names", "jobs=wp_tasks"},
		"status --table-names=job=wp_tasks":     {`no table "job"`, "jobs"},
		"status --format=xml":                   {`--format is "xml"`, "table, json or csv"},
		"dispatch":                              {"HANDLER is missing"},
		"dispatch go extra":                     {`unexpected argument "extra"`},
		"dispatch go --payload={id:7}":          {"--payload", "at byte", "JSON object"},
		`dispatch go --payload={"id":7`:         {"--payload", "JSON object"},
		`dispatch go --payload={}{}`:            {"--payload", "JSON object"},
		"dispatch go --payload=7":               {"--payload", "scalar"},
		`dispatch go --payload={"n":1e999}`:     {"--payload", "1e999"},
		"dispatch go --payload=@absent.json":    {"--payload", "absent.json"},
		"dispatch go --priority=4":              {"--priority", "urgent"},
		"dispatch go --delay=-5":                {"--delay", "90s"},
		"dispatch go --delay=soon":              {"--delay", "90s"},
		"dispatch go --queue=a,b":               {"--queue", "one queue"},
		"schedule run":                          {"plugin", "--path"},
		"handler forget absent":                 {`"absent"`, "exact"},
	} {
		t.Run(line, func(t *testing.T) {
			env.Within(t).AssertRefused(strings.Fields(line), want...)
		})
	}

	t.Run("names that do not fit their columns", func(t *testing.T) {
		env.Within(t).AssertRefused([]string{"dispatch", strings.Repeat("h", 256)}, "handler", "255")
		env.Within(t).AssertRefused([]string{"dispatch", "go", "--queue=" + strings.Repeat("q", 65)}, "queue", "64")
		env.Within(t).AssertRefused([]string{"dispatch", " "}, "handler")
	})
	t.Run("a DSN that has lost its flag", func(t *testing.T) {
		env.Within(t).AssertRefused([]string{"flush", env.DB.DSN}, "unexpected argument")
		env.Within(t).AssertRefused([]string{"--dsn=", env.DB.DSN, "flush"}, "unknown command")
	})
	t.Run("a switch's variable that is neither on nor off", func(t *testing.T) {
		env.Within(t, "QUEUETY_WORKER_QUIET=perhaps").AssertRefused(strings.Fields("flush"), "QUEUETY_WORKER_QUIET", "perhaps", "true")
	})
}
