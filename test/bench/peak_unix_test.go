//go:build unix

package bench

import (
	"os"
	"runtime"
	"syscall"
)

func peakBytes(state *os.ProcessState) int64 {
	unit := 1024
	if runtime.GOOS == "darwin" {
		unit = 1
	}
	return int64(int(state.SysUsage().(*syscall.Rusage).Maxrss) * unit)
}
