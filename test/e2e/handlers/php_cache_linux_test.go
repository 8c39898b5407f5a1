package handlers

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/queuety-worker/queuety-worker/test/rig"
	"github.com/queuety-worker/queuety-worker/test/rig/rigtest"
)

// cacheEcho asks the cache's server, past the memory of the process.
const cacheEcho = `(wp_cache_set($question, $question) ? wp_cache_get($question, '', true) : null)`

func TestForksShareNoConnectionOfRedisObjectCache(t *testing.T) {
	t.Parallel()
	for _, client := range []string{"phpredis", "predis", "credis"} {
		t.Run(client, func(t *testing.T) {
			t.Parallel()
			redis := rigtest.Redis(t)
			env := withSite(t, rig.SiteOptions{Redis: redis, Config: fmt.Sprintf(`define('WP_REDIS_CLIENT', '%s');
				define('WP_REDIS_DATABASE', 3); define('WP_REDIS_PREFIX', 'shop:');`, client)})
			assert.True(t, assertOwnConnections(t, env, `Handlers\Run`, cacheEcho, `$GLOBALS['wp_object_cache']->redis_instance()->client('id')`))
		})
	}
}
