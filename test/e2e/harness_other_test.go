//go:build e2e && !linux

package e2e

import "os/exec"

// dieWithTests does nothing here: only Linux ties a program's life to its parent's.
func dieWithTests(*exec.Cmd) {}
