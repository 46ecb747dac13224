package main

import (
	"context"
	"io/fs"
	"os"

	"github.com/workpool/workpool"
)

type usage struct {
	dirs, files, bytes int64
	unread             []error
}

// measure starts to add up the tree at dir. Only a cancellation makes it fail.
func measure(ctx context.Context, pool *workpool.Pool, dir string) *workpool.Future[usage] {
	// The inner ctx must be the one that is passed on. It tells the pool that the
	// caller is one of its tasks, which then lends its place while it waits: for a
	// result, or in Go, once it has as many unfinished subtasks as the pool has room.
	return workpool.Go(ctx, pool, func(ctx context.Context) (usage, error) {
		entries, err := os.ReadDir(dir)
		if err != nil {
			return usage{unread: []error{err}}, nil
		}

		total := usage{dirs: 1}
		var subdirs []*workpool.Future[usage]
		for _, entry := range entries {
			switch {
			case entry.IsDir():
				subdirs = append(subdirs, measure(ctx, pool, dir+string(os.PathSeparator)+entry.Name()))
			case entry.Type().IsRegular():
				total.add(fileUsage(entry))
			}
		}
		for _, subdir := range subdirs {
			u, err := subdir.Wait(ctx)
			if err != nil {
				return usage{}, err
			}
			total.add(u)
		}
		return total, nil
	})
}

func fileUsage(entry fs.DirEntry) usage {
	info, err := entry.Info()
	if err != nil {
		return usage{unread: []error{err}}
	}
	return usage{files: 1, bytes: info.Size()}
}

func (u *usage) add(v usage) {
	u.dirs += v.dirs
	u.files += v.files
	u.bytes += v.bytes
	u.unread = append(u.unread, v.unread...)
}
