package watch

import "syscall"

func times(stat *syscall.Stat_t) (changed, modified int64) {
	return stat.Ctim.Nano(), stat.Mtim.Nano()
}
