//go:build unix

package rig

import "syscall"

// Freeze stops the child with SIGSTOP, and returns the function that lets it go on.
func (p *Process) Freeze() (thaw func() error, err error) {
	return func() error { return p.cmd.Process.Signal(syscall.SIGCONT) }, p.cmd.Process.Signal(syscall.SIGSTOP)
}
