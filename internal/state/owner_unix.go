//go:build unix

package state

import "syscall"

func ownerOf(path string) (user int, known bool) {
	var stat syscall.Stat_t
	err := syscall.Lstat(path, &stat)
	return int(stat.Uid), err == nil
}
