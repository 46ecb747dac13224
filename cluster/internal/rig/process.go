// Package rig runs servers and workers as real processes on loopback, for the tests
// and the benchmark. A child is the running program again, in another role.
package rig

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
)

const roleVariable = "WORKPOOL_RIG_ROLE"

// A Role is a child's main function. Its context ends when the parent asks it to
// stop or dies, so that no child is left behind.
type Role func(ctx context.Context, args []string) error

// Main plays this process's role and exits, if it is a child. Otherwise it returns.
func Main(roles map[string]Role) {
	name := os.Getenv(roleVariable)
	if name == "" {
		return
	}
	role := roles[name]
	if name == serverRole {
		role = serve
	}
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		defer cancel()
		_, _ = io.Copy(io.Discard, os.Stdin) // however it ends, the parent has gone
	}()
	if err := role(ctx, os.Args[1:]); err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", name, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// A Process is a child.
type Process struct {
	cmd    *exec.Cmd
	stdin  io.Closer
	exited chan struct{}
	err    error
}

// Start starts a child, and calls onLine for each line that it prints.
func Start(role string, onLine func(string), args ...string) (*Process, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(self, args...)
	cmd.Env = append(os.Environ(), roleVariable+"="+role)
	return start(cmd, onLine)
}

func start(cmd *exec.Cmd, onLine func(string)) (_ *Process, err error) {
	p := &Process{cmd: cmd, exited: make(chan struct{})}
	p.cmd.Stderr = os.Stderr
	if p.stdin, err = p.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	stdout, err := p.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		defer close(p.exited)
		for lines := bufio.NewScanner(stdout); lines.Scan(); {
			onLine(lines.Text())
		}
		p.err = p.cmd.Wait()
	}()
	return p, nil
}

// Exited is closed once the child has exited and its last line has been handled.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Kill ends the child with SIGKILL, and waits for it.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // it fails only if the child has exited
	<-p.exited
}

// Interrupt ends the child's context.
func (p *Process) Interrupt() { p.stdin.Close() }

// Stop is Interrupt that waits for the child, and reports how it exited.
func (p *Process) Stop() error {
	p.Interrupt()
	<-p.exited
	return p.err
}
