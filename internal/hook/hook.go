// Package hook runs the commands that an operator configures. Data reaches them on stdin or in the
// environment, and never in their text.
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
	"github.com/kbal/kbal/internal/text/words"
)

const (
	maxOutputBytes = 1 << 20
	// pipeGrace is how long a command's children may keep its output open after it has ended.
	pipeGrace = time.Second
)

// Command is a program and its arguments. No shell runs it.
type Command []string

// UnmarshalText splits a line into words as a shell would, and expands nothing.
func (c *Command) UnmarshalText(text []byte) error {
	parser := shellwords.NewParser()
	parts, err := parser.Parse(string(text))
	switch {
	case err != nil || parser.Position >= 0:
		return fault.Refuse("it has an open quote, or needs a shell").
			WithHint("for pipes and redirections, write it as: sh -c '…'")
	case len(parts) == 0:
		return errors.New("it is empty")
	}
	*c = parts
	return nil
}

// String leaves out the arguments, which may hold a secret.
func (c Command) String() string {
	if len(c) > 1 {
		return c[0] + " …"
	}
	return strings.Join(c, "")
}

// Run feeds input to the command and returns its output. An error omits the arguments, which may hold a secret, and
// quotes the command's last line on stderr as valid text.
func (c Command) Run(ctx context.Context, input io.Reader, timeout time.Duration) ([]byte, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no end within %s", timeout))
	defer cancel()
	var stdout, stderr limitedBuffer
	cmd := exec.CommandContext(ctx, c[0], c[1:]...) //nolint:gosec // Running the operator's own command is the job.
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = input, &stdout, &stderr, pipeGrace
	err := cmd.Run()
	switch message := strings.TrimSpace(words.Valid(stderr.kept.String())); {
	case err != nil && ctx.Err() != nil:
		return nil, fmt.Errorf("%s: %w", c[0], context.Cause(ctx))
	case err == nil || errors.Is(err, exec.ErrWaitDelay):
		return stdout.kept.Bytes(), nil
	case message != "":
		return nil, fmt.Errorf("%s: %w: %.200s", c[0], err, message[strings.LastIndexByte(message, '\n')+1:])
	}
	return nil, fmt.Errorf("%s: %w", c[0], err)
}

// limitedBuffer keeps the first maxOutputBytes and discards the rest, so that a runaway command cannot fill memory.
type limitedBuffer struct{ kept bytes.Buffer }

func (c *limitedBuffer) Write(data []byte) (int, error) {
	c.kept.Write(data[:min(len(data), maxOutputBytes-c.kept.Len())])
	return len(data), nil
}
