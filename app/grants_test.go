package app_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

const rowPrivileges = "SELECT, INSERT, UPDATE, DELETE"

func TestUserWithoutCreateWorksAndIsToldWhatItLacks(t *testing.T) {
	env := goOnly(t)
	env.GrantOnly(rowPrivileges)
	env.AddMany(3, "go", `{}`)
	env.AddMany(3, "go_limited", `{}`)

	result := env.Run("flush")

	assert.Zero(t, result.Code)
	assert.Contains(t, result.Stderr, "may not create the worker's own tables")
	assert.Equal(t, 5, env.Count("completed"), "a handler's own limit still holds")
	assert.Contains(t, env.MustRun("limit", "list"), "go_limited")
	env.AssertRefused(strings.Fields("limit set go 1 60"), "may not create", "CREATE")
	env.AssertRefused(strings.Fields("schema install --table-prefix=other_"), "CREATE")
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
