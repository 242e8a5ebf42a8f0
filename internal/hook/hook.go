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
)

const (
	mostOutput = 1 << 20
	// pipeGrace is how long a command's children may keep its output open after it has ended.
	pipeGrace = time.Second
)

// Command is a program and its arguments.
type Command []string

// Parse returns the command that the config gives: a list of words, or one line that is split as a shell would.
func Parse(words []string) (Command, error) {
	if len(words) != 1 {
		return words, nil
	}
	parser := shellwords.NewParser()
	split, err := parser.Parse(words[0])
	switch {
	case err != nil:
		return nil, errors.New("it has an open quote or bracket")
	case parser.Position >= 0:
		return nil, errors.New(`it needs a shell; write it as [sh, -c, "…"]`)
	case len(split) == 0:
		return nil, errors.New("it is empty")
	}
	return split, nil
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
