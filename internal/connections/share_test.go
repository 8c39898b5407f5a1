package connections

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestSharesLeaveTheSiteItsRoom(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		limit := Cap{Setting: "cap", Most: rapid.IntRange(1, 300).Draw(t, "most"), Used: rapid.IntRange(0, 40).Draw(t, "used")}
		fleet := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) Demand {
			return Demand{
				Idle: IdleProcesses, Slots: rapid.IntRange(1, 100).Draw(t, "slots"), PerProcess: rapid.IntRange(0, 2).Draw(t, "perProcess"),
				forHandlers: rapid.IntRange(0, 1).Draw(t, "forHandlers"),
			}
		}), 1, 4).Draw(t, "fleet")

		opened := 0
		for i, d := range fleet {
			peers := slices.Delete(slices.Clone(fleet), i, i+1)
			r := d.shareUnder(limit, peers)
			require.Positive(t, r.phpSlots)
			if r.allowed >= d.least() {
				opens := r.Opens() + d.forHandlers*(r.handlerConnections()-1)
				opened += opens
				require.LessOrEqual(t, opens+limit.Used+PerPage, limit.Most)
			}
			if !r.IsEnough() {
				raised := limit
				_, err := fmt.Sscanf(r.Fix(), "raise cap to %d", &raised.Most)
				require.NoError(t, err)
				require.Greater(t, raised.Most, limit.Most)
				require.True(t, d.shareUnder(raised, peers).IsEnough())
			}
		}
		require.LessOrEqual(t, opened, max(limit.Most-siteRoom(limit.Most), 0))
	})
}
