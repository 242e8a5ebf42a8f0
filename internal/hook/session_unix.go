//go:build unix

package cli

import "syscall"

// ownSession detaches a process from the terminal, so that neither its signals nor its closing end the process.
func ownSession() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
