package rig

import (
	"os/exec"
	"syscall"
)

// dieWithParent is for a child that does not watch its input.
func dieWithParent(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
