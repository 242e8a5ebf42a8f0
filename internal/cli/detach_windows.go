package cli

import "syscall"

const detachedProcess = 0x00000008

// ownSession keeps the console's signals, and its closing, from a process.
func ownSession() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: detachedProcess | syscall.CREATE_NEW_PROCESS_GROUP}
}
