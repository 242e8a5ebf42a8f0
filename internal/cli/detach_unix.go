//go:build unix

package cli

import "syscall"

// ownSession keeps the terminal's signals, and its closing, from a process.
func ownSession() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
