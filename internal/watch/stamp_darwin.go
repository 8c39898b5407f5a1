package watch

import "syscall"

func times(stat *syscall.Stat_t) (changed, modified int64) {
	return stat.Ctimespec.Nano(), stat.Mtimespec.Nano()
}
