package hook

import "syscall"

const detachedProcess = 0x00000008

// OwnSession detaches a process from the console, so that neither its signals nor its closing end the process.
func OwnSession() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: detachedProcess | syscall.CREATE_NEW_PROCESS_GROUP}
}
