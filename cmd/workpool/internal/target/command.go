package target

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/workpool/workpool/cmd/workpool/internal/params"
	"github.com/workpool/workpool/internal/words"
	"github.com/workpool/workpool/sweep"
)

func openCommand(_ context.Context, spec Spec) (*Target, error) {
	program, args := spec.Command[0], spec.Command[1:]
	if len(params.Names(program)) > 0 {
		return nil, errors.New("a placeholder may be an argument, but not the program")
	}
	path, err := exec.LookPath(program)
	if err != nil {
		return nil, err
	}
	table, err := params.New(spec.Params, args...)
	if err != nil {
		return nil, err
	}
	templates := make([]params.Template, len(args))
	for i, arg := range args {
		if templates[i], err = table.Whole(arg); err != nil {
			return nil, err
		}
	}

	return &Target{
		// Any argument might be a password, so none is shown.
		Description: sweep.Target{Name: "command", Task: filepath.Base(program) + " with " + words.Count(len(args), "argument")},
		params:      table,
		do: func(ctx context.Context, row params.Row) error {
			cmd := exec.CommandContext(ctx, path)
			cmd.Args[0] = program
			for _, template := range templates {
				cmd.Args = append(cmd.Args, template.Fill(row))
			}
			return runCommand(cmd)
		},
	}, nil
}

// runCommand explains a failure with the start of the command's standard error.
func runCommand(cmd *exec.Cmd) error {
	var stderr head
	cmd.Stderr = &stderr
	cmd.WaitDelay = time.Second // for children of its own that keep the pipe open
	err := cmd.Run()
	if errors.Is(err, exec.ErrWaitDelay) {
		return errors.New("the command exited, but left a process running that holds its stderr, so it cannot be timed")
	}
	if line := stderr.firstLine(); err != nil && line != "" {
		return fmt.Errorf("%w: %s", err, line)
	}
	return err
}

// A head keeps the start of what is written to it.
type head struct {
	buf [1024]byte
	n   int
}

func (h *head) Write(p []byte) (int, error) {
	h.n += copy(h.buf[h.n:], p)
	return len(p), nil
}

// firstLine returns nothing for a line that was cut off: it might end in part of a
// secret, which would not be recognised.
func (h *head) firstLine() string {
	line, _, ended := strings.Cut(strings.TrimLeft(string(h.buf[:h.n]), " \t\r\n"), "\n")
	if !ended && h.n == len(h.buf) {
		return ""
	}
	return line
}
