package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
)

type checksum struct {
	path string
	size int64
	sum  []byte
}

var escaper = strings.NewReplacer(`\`, `\\`, "\n", `\n`, "\r", `\r`)

// String returns a line of sha256sum's format, in which a leading backslash says
// that the name has escapes.
func (c checksum) String() string {
	name := filepath.ToSlash(c.path)
	if escaped := escaper.Replace(name); escaped != name {
		return fmt.Sprintf(`\%x  %s`, c.sum, escaped)
	}
	return fmt.Sprintf("%x  %s", c.sum, name)
}

type buffer [64 << 10]byte

var buffers = sync.Pool{New: func() any { return new(buffer) }}

func hashFile(ctx context.Context, path string) (checksum, error) {
	// The file may have been replaced since it was listed. Opening a pipe would
	// block without O_NONBLOCK, and reading a device might never end.
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return checksum{}, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return checksum{}, err
	}
	if !info.Mode().IsRegular() {
		return checksum{}, fmt.Errorf("%s is not a regular file", path)
	}

	buf := buffers.Get().(*buffer)
	defer buffers.Put(buf)
	hash := sha256.New()
	size, err := io.CopyBuffer(hash, contextReader{ctx, f}, buf[:])
	return checksum{path, size, hash.Sum(nil)}, err
}

// A contextReader lets Ctrl-C interrupt a large file.
type contextReader struct {
	ctx context.Context
	r   io.Reader
}

func (r contextReader) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.r.Read(p)
}
