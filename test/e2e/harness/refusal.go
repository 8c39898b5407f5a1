package harness

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// WrongPassword is the one that tests mistype. It must stay as secret as the right one.
const WrongPassword = "n0t-the-passw0rd"

// AssertRefused runs a command that must exit 1 with one message, which has each of the wanted parts
// and no password, and must leave the tables as they were.
func (e *Env) AssertRefused(args []string, want ...string) {
	t := e.T
	t.Helper()
	before := e.Checksums()

	result := e.Run(args...)

	assert.Equal(t, 1, result.Code, "exit code")
	assert.Empty(t, result.Stdout)
	assert.Regexp(t, `\AError: .{1,700}\n\z`, result.Stderr, "one line of a readable length")
	for _, part := range want {
		assert.Contains(t, result.Stderr, part)
	}
	e.AssertNoPassword(result.Stderr)
	assert.Equal(t, before, e.Checksums(), "the tables")
}

// AssertNoPassword looks for the database's password and for WrongPassword.
func (e *Env) AssertNoPassword(printed string) {
	e.T.Helper()
	// The end of the rig's password is plain letters, which no quoting would disguise.
	assert.NotContains(e.T, printed, e.DB.Password[len(e.DB.Password)-12:])
	assert.NotContains(e.T, printed, WrongPassword)
}

// Checksums covers the plugin's tables and the worker's. WordPress writes to its own whenever it boots.
func (e *Env) Checksums() map[string]int64 {
	e.T.Helper()
	var tables []struct {
		Name string `db:"Table"`
		Sum  int64  `db:"Checksum"`
	}
	if names := e.Column("SHOW TABLES LIKE '%queuety%'"); len(names) > 0 {
		require.NoError(e.T, e.DB.SQL.SelectContext(e.T.Context(), &tables, "CHECKSUM TABLE "+strings.Join(names, ", ")))
	}
	sums := map[string]int64{}
	for _, table := range tables {
		sums[table.Name] = table.Sum
	}
	return sums
}

// GrantOnly sets the user's privileges, for new connections. The test's own keeps what it had.
func (e *Env) GrantOnly(privileges string) {
	db := e.DB
	db.Server.Root.MustExecContext(e.T.Context(), "REVOKE ALL ON "+db.Name+".* FROM ?@'%'", db.User)
	db.Server.Root.MustExecContext(e.T.Context(), "GRANT "+privileges+" ON "+db.Name+".* TO ?@'%'", db.User)
}

// ClosedPort is bound but never listened on, so it refuses connections and no other program can take it.
func ClosedPort(t *testing.T) int {
	t.Helper()
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
	require.NoError(t, err)
	t.Cleanup(func() { _ = unix.Close(socket) })
	require.NoError(t, unix.Bind(socket, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	address, err := unix.Getsockname(socket)
	require.NoError(t, err)
	return address.(*unix.SockaddrInet4).Port
}
