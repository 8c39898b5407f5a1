package doctor

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestServerVersionsThatSkipLockedRows(t *testing.T) {
	for version, want := range map[string]bool{
		"5.7.44-log": false, "8.0.36-0ubuntu0.22.04.1": true, "9.1.0": true,
		"10.5.23-MariaDB-0+deb11u1": false, "10.6.0-MariaDB": true, "10.11.6-MariaDB-log": true, "11.4.2-MariaDB": true,
	} {
		_, skipsLocked := describeServer(version)
		assert.Equal(t, want, skipsLocked, version)
	}
}
