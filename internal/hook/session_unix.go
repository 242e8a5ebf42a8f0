//go:build unix

package hook

import "syscall"

// OwnSession detaches a process from the terminal, so that neither its signals nor its closing end the process.
func OwnSession() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
