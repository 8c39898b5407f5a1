package fleet_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

var clone = filepath.Dir(rigtest.Fixture(""))

// These are the steps of docs/go-handlers.md.
func TestMovingAHandlerToGoAndBack(t *testing.T) {
	t.Parallel()
	s := newSite(t, "")
	s.AddMustUse(`add_action('plugins_loaded', fn () => require '` + clone + `/examples/lowstock/low-stock.php');
		add_filter('wp_mail', function ($mail) { Plain\mark(implode(',', $mail['to']) . ": {$mail['message']}"); return $mail; });`)
	s.php(`update_option('low_stock_alerts', ['below' => 3, 'to' => ['a@example.com', 'b@example.com']]);
		foreach ([101 => 2, 102 => 3, 103 => null, 104 => 0] as $id => $stock) {
			wp_insert_post(['import_id' => $id, 'post_title' => "P$id", 'meta_input' => ['_STOCK' => 1]]);
			add_post_meta($id, '_stock', $stock);
			add_post_meta($id, '_stock', 1);
		}`)
	inGo := *s.Env
	inGo.Program = "github.com/queuety-worker/queuety-worker/examples/lowstock"

	var want []string
	for _, step := range []string{"PHP", "Go", "back in PHP"} {
		s.php(`foreach (range(101, 105) as $id) { Queuety::dispatch('check_stock', ['product_id' => $id])->on_queue('stock'); }`)
		switch step {
		case "Go":
			inGo.WithoutPHP().MustRun("flush", "--queue=stock")
			assert.Equal(t, 2, s.Count("pending"), "only the mails are left")
		case "back in PHP":
			s.MustRun("handler", "forget", "check_stock")
		}
		s.MustRun("flush", "--queue=stock,default")
		want = append(want, "a@example.com,b@example.com: P101 is running out.", "a@example.com,b@example.com: P104 is running out.")
		assert.ElementsMatch(t, want, s.Tags(), step)
	}
	assert.Equal(t, 3*7, s.Count("completed"))
}

func TestWalkthroughQuotesTheExample(t *testing.T) {
	t.Parallel()
	read := func(path string) string {
		text, err := os.ReadFile(filepath.Join(clone, path))
		require.NoError(t, err)
		return string(text)
	}
	_, walkthrough, _ := strings.Cut(read("docs/go-handlers.md"), "## Moving a handler")
	blocks := strings.Split(walkthrough, "```")
	for i, file := range []string{"low-stock.php", "main.go", "main_test.go"} {
		_, code, _ := strings.Cut(blocks[2*i+1], "\n")
		assert.Contains(t, read("examples/lowstock/"+file), code)
	}
}
