package main

import (
	"bytes"
	"context"
	"fmt"
	"hash/crc32"
	"io"
	"iter"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"

	"github.com/workpool/workpool"
)

type file struct {
	path string
	size int64
	data []byte // once it is loaded
}

type summary struct {
	path  string
	crc   uint32
	lines int
}

func (s summary) String() string { return fmt.Sprintf("%08x %8d %q", s.crc, s.lines, s.path) }

func summarize(ctx context.Context, pool *workpool.Pool, files []file) iter.Seq2[summary, error] {
	sizeOf := func(f file) int64 { return f.size }
	loaded := workpool.Map(ctx, pool, slices.Values(files), load, workpool.WithItemCost(sizeOf))
	return workpool.Then(ctx, pool, loaded, scan)
}

// load reads no more than the size that has been paid for, even if the file has grown.
func load(_ context.Context, f file) (file, error) {
	r, err := os.Open(f.path)
	if err != nil {
		return file{}, err
	}
	defer r.Close()
	f.data = make([]byte, f.size)
	_, err = io.ReadFull(r, f.data)
	return f, err
}

func scan(_ context.Context, f file) (summary, error) {
	return summary{f.path, crc32.ChecksumIEEE(f.data), bytes.Count(f.data, []byte{'\n'})}, nil
}

// list returns the regular files in dir.
func list(dir string) (files []file, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil {
			return nil, err
		}
		if info.Mode().IsRegular() {
			files = append(files, file{path: filepath.Join(dir, entry.Name()), size: info.Size()})
		}
	}
	return files, nil
}

// makeSamples makes n files of zeros in dir. Their sizes are spread evenly over the powers of ten, from 1 kB to
// largest.
func makeSamples(dir string, n int, largest int64) error {
	for i, rank := range rand.New(rand.NewPCG(1, 1)).Perm(n) {
		size := 1000 * math.Pow(float64(largest)/1000, float64(rank)/float64(n-1))
		path := filepath.Join(dir, fmt.Sprintf("%03d", i))
		if err := os.WriteFile(path, nil, 0o600); err != nil {
			return err
		}
		if err := os.Truncate(path, min(int64(size), largest)); err != nil {
			return err
		}
	}
	return nil
}
