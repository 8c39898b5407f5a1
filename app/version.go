package app

import (
	"cmp"
	"fmt"
	"path"
	"reflect"
	"runtime"
	"runtime/debug"

	"github.com/urfave/cli/v2"
)

// version overrules the build information: -ldflags '-X github.com/queuety-worker/queuety-worker/app.version=1.2.3'.
var version string

// versionFlag is for the help. The library's own would also take -v.
var versionFlag = &cli.BoolFlag{Name: "version", Usage: "print the version", DisableDefaultText: true}

// workerVersion is the version of this module, also in a program that only imports it.
func workerVersion() string {
	build, _ := debug.ReadBuildInfo()
	return cmp.Or(version, moduleVersion(build, path.Dir(reflect.TypeFor[program]().PkgPath())), "(devel)")
}

func moduleVersion(build *debug.BuildInfo, modulePath string) string {
	if build == nil {
		return ""
	}
	for _, module := range append(build.Deps, &build.Main) {
		if module.Path == modulePath {
			return cmp.Or(module.Replace, module).Version
		}
	}
	return ""
}

func printVersion() error {
	_, err := fmt.Printf("queuety-worker %s (%s, %s/%s)\n", workerVersion(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
	return err
}
