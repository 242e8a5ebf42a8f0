//go:build !unix

package bench

import "os"

// peakBytes returns 0, since only Unix reports a process's peak memory.
func peakBytes(*os.ProcessState) int64 { return 0 }
