// Package hook runs the commands that an operator configures. No shell is
// involved, and whatever kbal knows of a cluster reaches them on stdin only.
package hook

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"time"

	"github.com/mattn/go-shellwords"

	"github.com/kbal/kbal/internal/fault"
)

const (
	mostOutput = 1 << 20
	// pipeGrace is how long a command's children may keep its output open after it has ended.
	pipeGrace = time.Second
)

// Command is a program and its arguments.
type Command []string

// UnmarshalText splits a line into words as a shell would, and expands nothing.
func (c *Command) UnmarshalText(text []byte) error {
	parser := shellwords.NewParser()
	words, err := parser.Parse(string(text))
	switch {
	case err != nil || parser.Position >= 0:
		return fault.Refuse("it has an open quote, or needs a shell").WithHint("for pipes and redirections, write it as: sh -c '…'")
	case len(words) == 0:
		return errors.New("it is empty")
	}
	*c = words
	return nil
}

// String leaves out the arguments, which may hold a secret.
func (c Command) String() string {
	if len(c) > 1 {
		return c[0] + " …"
	}
	return strings.Join(c, "")
}

// Run feeds input to the command and returns what it prints. An error names
// the program and not its arguments, which may hold a secret.
func (c Command) Run(ctx context.Context, input io.Reader, timeout time.Duration) ([]byte, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no end within %s", timeout))
	defer cancel()
	var stdout, stderr capped
	cmd := exec.CommandContext(ctx, c[0], c[1:]...) //nolint:gosec // Running the operator's own command is the job.
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = input, &stdout, &stderr, pipeGrace
	err := cmd.Run()
	switch said := strings.TrimSpace(stderr.kept.String()); {
	case err != nil && ctx.Err() != nil:
		return nil, fmt.Errorf("%s: %w", c[0], context.Cause(ctx))
	case err != nil && !errors.Is(err, exec.ErrWaitDelay) && said != "":
		return nil, fmt.Errorf("%s: %w: %.200s", c[0], err, said[strings.LastIndexByte(said, '\n')+1:])
	case err != nil && !errors.Is(err, exec.ErrWaitDelay):
		return nil, fmt.Errorf("%s: %w", c[0], err)
	}
	return stdout.kept.Bytes(), nil
}

// capped keeps the start of a stream, so that a command gone wild cannot fill the memory.
type capped struct{ kept bytes.Buffer }

func (c *capped) Write(data []byte) (int, error) {
	c.kept.Write(data[:min(len(data), mostOutput-c.kept.Len())])
	return len(data), nil
}
