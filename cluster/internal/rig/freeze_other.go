//go:build !unix

package rig

import "errors"

// Freeze needs SIGSTOP.
func (p *Process) Freeze() (thaw func() error, err error) { return nil, errors.ErrUnsupported }
