package hook

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// wrapper runs the script in $1, and then writes its exit status to the file $2.
const wrapper = `sh -c "$1"; echo $? >"$2"`

// Job is a shell command that outlives kbal. It is the folder with the command's process id, output and exit status,
// so a later process on the same host can follow it. Nothing here ever signals the command.
type Job string

// NewJob makes the folder of a job that has not started.
func NewJob() (Job, error) {
	if _, err := exec.LookPath("sh"); err != nil {
		return "", err
	}
	folder, err := os.MkdirTemp("", "kbal-job-")
	return Job(folder), err
}

func (j Job) file(name string) string { return filepath.Join(string(j), name) }

// Start runs the script with more variables in its environment. It gets no terminal and no input. Its output goes to
// a file, since writing to a pipe would kill it once the reader has gone.
func (j Job) Start(script string, variables []string) error {
	output, err := os.OpenFile(j.file("output"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	//nolint:gosec // Running the operator's own command is the job, and no context may end it.
	cmd := exec.Command("sh", "-c", wrapper, "kbal", script, j.file("status"))
	cmd.Env, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = append(os.Environ(), variables...), output, output, OwnSession()
	if err := errors.Join(cmd.Start(), output.Close()); err != nil {
		return err
	}
	go func() { _ = cmd.Wait() }()
	return os.WriteFile(j.file("pid"), fmt.Append(nil, cmd.Process.Pid), 0o600)
}

// Status reports whether the command runs, and otherwise its exit status. That is 0 if it is unknown, as on another
// host or after a reboot.
func (j Job) Status() (running bool, exit int) {
	if j == "" {
		return false, 0
	}
	pid, err := j.number("pid")
	running = err == nil && Exists(pid)
	if exit, err = j.number("status"); err == nil {
		return false, exit
	}
	return running, 0
}

func (j Job) number(name string) (int, error) {
	text, err := os.ReadFile(j.file(name))
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(strings.TrimSpace(string(text)))
}

// Output returns what the command has printed after an offset, up to a limit for each call.
func (j Job) Output(offset int64) []byte {
	output, err := os.Open(j.file("output"))
	if err != nil {
		return nil
	}
	defer func() { _ = output.Close() }()
	data := make([]byte, 64<<10)
	n, _ := output.ReadAt(data, offset)
	return data[:n]
}

// Remove deletes the job's files. The folder's name may come from the state, so nothing else in it is touched.
func (j Job) Remove() {
	for _, name := range []string{"pid", "output", "status", ""} {
		if strings.HasPrefix(filepath.Base(string(j)), "kbal-job-") {
			_ = os.Remove(j.file(name))
		}
	}
}

// Exists reports whether this host has a process with that id.
func Exists(pid int) bool {
	process, err := os.FindProcess(pid)
	if err != nil {
		return false
	}
	defer func() { _ = process.Release() }()
	return !errors.Is(process.Signal(syscall.Signal(0)), os.ErrProcessDone)
}
