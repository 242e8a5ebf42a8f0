//go:build e2e

package e2e

import (
	"os/exec"
	"syscall"
)

// killOnTestExit ends a program even when the tests end without their clean-up, as they do at a time-out.
func killOnTestExit(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
