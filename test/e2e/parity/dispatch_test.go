package parity_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/jobs"
)

func TestDispatchMakesThePluginsRows(t *testing.T) {
	t.Parallel()
	const payload = `{"tag":"a/é🚀<&>","n":1,"f":0.00001,"list":[]}`
	s := newSites(t, 1, "").seed(t, `
		$payload = json_decode('`+payload+`', true);
		Queuety::dispatch('scn_plain', $payload)->unique();
		Queuety::dispatch('scn_configured')->on_queue('default')->unique();
		Queuety::dispatch(Grouped::class, ['tag' => 'a'])->delay(3600)->unique();`)
	theirs := s.dump()

	id, err := s.Open().Dispatch(t.Context(), jobs.Request{Handler: "scn_plain", Payload: json.RawMessage(payload), Queue: "low", Unique: true})
	require.NoError(t, err)
	assert.EqualValues(t, 1, id, "a unique job from Go finds the plugin's, on any queue")

	s.Exec("TRUNCATE wp_queuety_jobs")
	for i, args := range [][]string{
		{"scn_plain", "--payload=" + payload},
		{"scn_configured"},
		{`Scn\Grouped`, `--payload={"tag":"a"}`, "--delay=3600"},
	} {
		assert.Contains(t, s.MustRun(append([]string{"dispatch", "--unique"}, args...)...), fmt.Sprintf("#%d", i+1))
	}
	assert.Equal(t, theirs, s.dump())
}
