//go:build !linux

package rig

import "os/exec"

// dieWithParent does nothing where the system has no way. Only a parent that crashes
// leaves the child behind.
func dieWithParent(*exec.Cmd) {}
