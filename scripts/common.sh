# shellcheck shell=bash disable=SC2034 # the variables are for the scripts that source this file
# Moves to the repository's root, and names the tools that scripts/deps installs outside of Debian's packages.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit

cache_dir=$HOME/.cache/queuety-worker
golangci_version=v2.15.0
golangci=$cache_dir/tools/golangci-lint-$golangci_version/golangci-lint
mysqld=$cache_dir/tools/mysql/bin/mysqld
compose=$cache_dir/tools/compose/bin/docker-compose

# The scripts no longer run in the caller's folder, and go test runs in each package's.
if [[ ${QUEUETY_PLUGIN_DIR:-} == [!/]* ]]; then
	export QUEUETY_PLUGIN_DIR=$OLDPWD/$QUEUETY_PLUGIN_DIR
fi
plugin_dir=${QUEUETY_PLUGIN_DIR:-$cache_dir/plugin}

have() { command -v "$1" >/dev/null; }
have_plugin() { [[ -f $plugin_dir/queuety.php && -f $plugin_dir/vendor/autoload.php ]]; }

step() { echo "==> $*"; }
notice() { echo "NOTICE: $*" >&2; }
die() {
	echo "${0##*/}: $*" >&2
	exit 1
}

# The Go installer does not put Go on the PATH.
have go || PATH=$PATH:/usr/local/go/bin
