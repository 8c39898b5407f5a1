package app

import (
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestModuleVersionIsNeverThatOfTheImportingProgram(t *testing.T) {
	t.Parallel()
	theirs := debug.Module{Path: "theirs", Version: "v9.0.0"}
	for want, build := range map[string]*debug.BuildInfo{
		"v1.0.0":  {Main: debug.Module{Path: "ours", Version: "v1.0.0"}, Deps: []*debug.Module{&theirs}},
		"v1.1.0":  {Main: theirs, Deps: []*debug.Module{{Path: "ours", Version: "v1.1.0"}}},
		"(devel)": {Main: theirs, Deps: []*debug.Module{{Path: "ours", Version: "v0.0.0", Replace: &debug.Module{Version: "(devel)"}}}},
		"":        nil,
	} {
		assert.Equal(t, want, moduleVersion(build, "ours"))
	}
}
