package commands_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/e2e/harness"
	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

func scanID(t *testing.T, format, printed string) (id int64) {
	t.Helper()
	_, err := fmt.Sscanf(printed, format, &id)
	require.NoError(t, err, printed)
	return id
}

// takeRow deletes a job, and returns those of its columns that do not depend on when it was dispatched.
func takeRow(env *harness.Env, id int64) map[string]string {
	env.T.Helper()
	raw := map[string]any{}
	// The plugin reads two clocks, which may be a second apart.
	query := "SELECT *, ROUND(TIMESTAMPDIFF(SECOND, created_at, available_at) / 60) AS minutes FROM wp_queuety_jobs WHERE id = ?"
	require.NoError(env.T, env.DB.SQL.QueryRowxContext(env.T.Context(), query, id).MapScan(raw))
	env.Exec("DELETE FROM wp_queuety_jobs WHERE id = ?", id)

	row := map[string]string{}
	for name, value := range raw {
		if text, ok := value.([]byte); ok {
			value = string(text)
		}
		if name != "id" && name != "created_at" && name != "available_at" {
			row[name] = fmt.Sprint(value)
		}
	}
	return row
}

func TestDispatchWritesThePluginsRow(t *testing.T) {
	rigtest.Slow(t)
	t.Parallel()
	env := harness.WithSite(t, rig.SiteOptions{Plugin: rig.PluginActive, MustUse: []string{rigtest.Fixture("php/commands.php")}})
	const awkward = `{ "z": "a/é😀\\<&>\u007f", "n": [1.0, 1e17, 0.00001, -0.0, 9223372036854775807], "e": {}, "l": {"0": "x"}, "z2": null }`

	// Like the plugin's command, ours overrules the handler's queue.
	for name, c := range map[string]struct {
		args []string
		php  string
	}{
		"unknown handler": {strings.Fields("absent"), `Queuety::dispatch('absent')`},
		"every flag": {
			strings.Fields(`absent --queue=mail --priority=urgent --delay=5m --payload=[1,"2"]`),
			`Queuety::dispatch('absent', [1, '2'])->on_queue('mail')->with_priority(\Queuety\Enums\Priority::Urgent)->delay(300)`,
		},
		"unique":             {[]string{"absent", "--unique", "--payload", awkward}, `Queuety::dispatch('absent', json_decode($awkward, true))->unique()`},
		"unique and empty":   {strings.Fields("absent --unique --payload={}"), `Queuety::dispatch('absent')->unique()`},
		"config() by alias":  {strings.Fields("configured"), `Queuety::dispatch('configured')->on_queue('default')`},
		"attribute by class": {strings.Fields(`Commands\Attributed`), `Queuety::dispatch('Commands\Attributed')->on_queue('default')`},
		"job class by name":  {strings.Fields(`Commands\Report --payload={"id":7}`), `Queuety::dispatch('Commands\Report', ['id' => 7])`},
	} {
		t.Run(name, func(t *testing.T) {
			view := env.Within(t)
			theirs := view.Eval("use Queuety\\Queuety; $awkward = <<<'JSON'\n" + awkward + "\nJSON;\necho " + c.php + "->id();")
			want := takeRow(view, scanID(t, "%d", theirs))

			assert.Equal(t, want, takeRow(view, view.Dispatched(append([]string{"dispatch"}, c.args...)...)))
		})
	}

	t.Run("each finds the other's unique job", func(t *testing.T) {
		view := env.Within(t)
		const unique = `echo \Queuety\Queuety::dispatch('absent', ['path' => '/%s'])->unique()->id();`
		theirs := scanID(t, "%d", view.Eval(fmt.Sprintf(unique, "á")))
		assert.Equal(t, theirs, view.Dispatched(strings.Fields(`dispatch absent --unique --payload={"path":"/á"}`)...))
		ours := view.Dispatched(strings.Fields(`dispatch absent --unique --payload={"path":"/b"}`)...)
		assert.Equal(t, ours, scanID(t, "%d", view.Eval(fmt.Sprintf(unique, "b"))))
		assert.NotEqual(t, theirs, ours)
	})
}

func TestPayloadAsEditorsSaveIt(t *testing.T) {
	t.Parallel()
	env := harness.GoOnly(t)
	const stored = `{"to":"Zo\u00eb","ids":[1,2]}`

	for name, saved := range map[string]string{
		"last line break":       "{\"to\":\"Zoë\",\"ids\":[1,2]}\n",
		"indented":              "\n{\n\t\"to\": \"Zoë\",\n\t\"ids\": [\n\t\t1,\n\t\t2\n\t]\n}\n\n",
		"Notepad, BOM and CRLF": "\ufeff{\r\n  \"to\": \"Zoë\",\r\n  \"ids\": [1, 2]\r\n}\r\n",
		"PHP-serialized":        `a:2:{s:2:"to";s:4:"Zoë";s:3:"ids";a:2:{i:0;i:1;i:1;i:2;}}` + "\n",
	} {
		t.Run(name, func(t *testing.T) {
			view := env.Within(t)
			harness.WriteFile(t, filepath.Join(env.Dir, "my payload.json"), saved)
			fromFile := view.Dispatched("dispatch", "go", "--payload=@my payload.json")

			cmd := view.Command("dispatch", "--payload", "-", "go")
			cmd.Stdin = strings.NewReader(saved)
			printed, err := cmd.Output()
			require.NoError(t, err)
			fromInput := scanID(t, "Success: Dispatched job #%d\n", string(printed))

			for _, id := range []int64{fromFile, fromInput} {
				assert.Equal(t, stored, view.Job(id).Payload) //nolint:testifylint // the bytes matter: they are hashed
			}
		})
	}

	t.Run("nothing at all, as a failed export leaves", func(t *testing.T) {
		for _, source := range []string{"@" + harness.WriteFile(t, filepath.Join(t.TempDir(), "payload.json"), "\n"), "-"} {
			env.Within(t).AssertRefused([]string{"dispatch", "go", "--payload=" + source}, "--payload", "empty")
		}
	})
	t.Run("another encoding is refused, not garbled", func(t *testing.T) {
		for _, saved := range []string{"{\"to\":\"Zo\xeb\"}", "\xff\xfe{\x00}\x00"} {
			path := harness.WriteFile(t, filepath.Join(t.TempDir(), "payload.json"), saved)
			env.Within(t).AssertRefused([]string{"dispatch", "go", "--payload=@" + path}, "--payload", "UTF-8")
		}
	})
}
