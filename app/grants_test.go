package app_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

const rowPrivileges = "SELECT, INSERT, UPDATE, DELETE"

func TestUserWithoutCreateIsToldWhatAnAdministratorRuns(t *testing.T) {
	env := goOnly(t)
	env.GrantOnly(rowPrivileges)
	env.AddMany(3, "go", `{}`)

	for _, line := range []string{"work", "flush", "limit set go 1 60"} {
		env.AssertRefused(strings.Fields(line), "may not create", "schema upgrade --dsn=", "--table-prefix=wp_")
	}
	env.AssertRefused(strings.Fields("schema install --table-prefix=other_"), "CREATE")

	env.GrantOnly("ALL")
	env.MustRun("schema", "upgrade")
	env.GrantOnly(rowPrivileges)
	assert.Contains(t, env.MustRun("flush"), "Flushed 3 jobs.")
}

func TestCreateIsNeededOnlyOnce(t *testing.T) {
	env := goOnly(t)
	env.MustRun("recover")
	env.GrantOnly(rowPrivileges)
	env.AddMany(2, "go", `{}`)

	env.MustRun("limit", "set", "go", "1", "1h")
	result := env.Run("flush")

	assert.NotContains(t, result.Stderr, "may not create")
	assert.Equal(t, 1, env.Count("completed"))
}

func TestReadOnlyUserGetsStatusButCannotWork(t *testing.T) {
	env := goOnly(t)
	env.Add("go", `{}`)
	env.GrantOnly("SELECT")

	assert.Contains(t, env.MustRun("status", "--format=csv"), "default,1,0,0,0,0,false")
	env.AssertRefused(strings.Fields("dispatch go"), "INSERT")
	env.AssertRefused(strings.Fields("flush --quiet"), "denied")
}

func TestReadOnlyUserNeedsTheWorkersTablesOnlyToReadThem(t *testing.T) {
	env := goOnly(t)
	env.Add("go", `{}`)
	ofTheWorker := []string{"workers", "inspect 1", "limit list", "quota list"}
	env.GrantOnly("SELECT")
	for _, line := range []string{"list", "failures", "log", "metrics"} {
		env.MustRun(line)
	}
	for _, line := range ofTheWorker {
		env.AssertRefused(strings.Fields(line), "schema upgrade --dsn=")
	}

	env.GrantOnly("ALL")
	env.MustRun("schema", "upgrade")
	env.GrantOnly("SELECT")
	for _, line := range ofTheWorker {
		env.MustRun(strings.Fields(line)...)
	}
}
