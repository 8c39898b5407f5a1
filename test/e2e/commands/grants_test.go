package commands_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
)

// grantOnly holds for new connections. The test's own keeps what it had.
func grantOnly(env *harness.Env, privileges string) {
	db := env.DB
	db.Server.Root.MustExecContext(env.T.Context(), "REVOKE ALL ON "+db.Name+".* FROM ?@'%'", db.User)
	db.Server.Root.MustExecContext(env.T.Context(), "GRANT "+privileges+" ON "+db.Name+".* TO ?@'%'", db.User)
}

const rowPrivileges = "SELECT, INSERT, UPDATE, DELETE"

func TestUserWithoutCreateWorksAndIsToldWhatItLacks(t *testing.T) {
	t.Parallel()
	env := harness.GoOnly(t)
	grantOnly(env, rowPrivileges)
	env.AddMany(3, "go", `{}`)
	env.AddMany(3, "go_limited", `{}`)

	result := env.Run("flush")

	assert.Zero(t, result.Code)
	assert.Contains(t, result.Stderr, "may not create the worker's own tables")
	assert.Equal(t, 5, env.Count("completed"), "a handler's own limit still holds")
	assert.Contains(t, env.MustRun("limit", "list"), "go_limited")
	assertRefused(env, words("limit set go 1 60"), "CREATE")
	assertRefused(env, words("schema install --table-prefix=other_"), "CREATE")
}

func TestCreateIsNeededOnlyOnce(t *testing.T) {
	t.Parallel()
	env := harness.GoOnly(t)
	env.MustRun("recover")
	grantOnly(env, rowPrivileges)
	env.AddMany(2, "go", `{}`)

	env.MustRun("limit", "set", "go", "1", "1h")
	result := env.Run("flush")

	assert.NotContains(t, result.Stderr, "may not create")
	assert.Equal(t, 1, env.Count("completed"))
}

func TestReadOnlyUserGetsStatusButCannotWork(t *testing.T) {
	t.Parallel()
	env := harness.GoOnly(t)
	env.Add("go", `{}`)
	grantOnly(env, "SELECT")

	assert.Contains(t, env.MustRun("status", "--format=csv"), "default,1,0,0,0,0,false")
	assertRefused(env, words("dispatch go"), "INSERT")
	assertRefused(env, words("flush --quiet"), "denied")
}
