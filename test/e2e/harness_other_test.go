//go:build e2e && !linux

package e2e

import "os/exec"

// killOnTestExit does nothing here: only Linux can kill a process when its parent exits.
func killOnTestExit(*exec.Cmd) {}
