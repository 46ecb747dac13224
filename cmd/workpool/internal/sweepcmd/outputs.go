package sweepcmd

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/workpool/workpool/cmd/workpool/internal/report"
	"github.com/workpool/workpool/cmd/workpool/internal/target"
	"github.com/workpool/workpool/sweep"
)

// stdout is the path that stands for standard output.
const stdout = "-"

// An output is a file that a flag names. It is opened before the sweep, so that a
// bad path wastes no measuring, and keeps its old contents until there are new ones.
type output struct {
	flag, path string
	render     func(io.Writer, *sweep.Result) error // the log's only flushes it

	w                io.Writer
	file             *os.File
	info             fs.FileInfo
	created, written bool
}

type outputs struct {
	json, csv, html, log output
	all                  []*output
}

// addDrawings adds the flags that sweep and report share.
func (o *outputs) addDrawings(cmd *cobra.Command) {
	o.add(cmd, &o.csv, "csv", "a row of CSV for each size", report.CSV)
	o.add(cmd, &o.html, "html", "a web page with charts", report.HTML)
}

func (o *outputs) add(cmd *cobra.Command, out *output, flag, what string, render func(io.Writer, *sweep.Result) error) {
	out.flag, out.render = flag, render
	cmd.Flags().StringVar(&out.path, flag, "", "write "+what+" to this `file`, or - for stdout")
	o.all = append(o.all, out)
}

// open opens every output. None may be one of the inputs, or another output.
func (o *outputs) open(cmd *cobra.Command, inputs ...string) error {
	o.all = slices.DeleteFunc(o.all, func(out *output) bool { return out.path == "" })
	for i, out := range o.all {
		err := out.open(cmd.OutOrStdout())
		for _, other := range o.all[:i] {
			if other.path == out.path || os.SameFile(other.info, out.info) {
				err = fmt.Errorf("--%s goes to the same place", other.flag)
			}
		}
		for _, input := range inputs {
			if info, statErr := os.Stat(input); statErr == nil && os.SameFile(info, out.info) {
				err = fmt.Errorf("%s is an input, and would be overwritten", out.path)
			}
		}
		if err != nil {
			o.close()
			return fmt.Errorf("--%s: %w", out.flag, err)
		}
	}
	return nil
}

func (out *output) open(standard io.Writer) (err error) {
	switch {
	case out.path == stdout:
		out.w = standard
		return nil
	// In "sweep --json TARGET" or "sweep --json --csv x", the flag takes what follows.
	case strings.Contains(out.path, "://"), strings.HasPrefix(out.path, "-"), target.IsBuiltin(out.path), isSQLite(out.path):
		return errors.New("what follows it looks like a target or a flag; give it the name of a file to write, or - for stdout")
	}
	_, err = os.Lstat(out.path)
	isNew := errors.Is(err, fs.ErrNotExist)
	if out.file, err = os.OpenFile(out.path, os.O_WRONLY|os.O_CREATE, 0o666); err != nil {
		return err
	}
	out.w, out.created = out.file, isNew
	out.info, err = out.file.Stat()
	return err
}

func isSQLite(path string) bool {
	const magic = "SQLite format 3\x00"
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	start, _ := io.ReadAll(io.LimitReader(f, int64(len(magic))))
	return string(start) == magic
}

// Write replaces the old contents the first time that it is called.
func (out *output) Write(p []byte) (int, error) {
	if !out.written && out.file != nil && out.info.Mode().IsRegular() {
		if err := out.file.Truncate(0); err != nil {
			return 0, err
		}
	}
	out.written = true
	return out.w.Write(p)
}

func (out *output) write(r *sweep.Result) error {
	if err := out.render(out, r); err != nil {
		return fmt.Errorf("--%s: %w", out.flag, err)
	}
	return nil
}

// write writes each output and the text report, whichever of them fail. The text
// goes to stderr if stdout is taken.
//
// Files come first. Ctrl-C also ends a program that reads stdout, and a write to its
// pipe then ends this one.
func (o *outputs) write(cmd *cobra.Command, r *sweep.Result) error {
	var errs []error
	var piped *output
	for _, out := range o.all {
		if out.path == stdout {
			piped = out
		} else {
			errs = append(errs, out.write(r))
		}
	}
	text := cmd.OutOrStdout()
	if piped != nil {
		text, errs = cmd.ErrOrStderr(), append(errs, piped.write(r))
	}
	return errors.Join(append(errs, report.Text(text, r, report.WantsColour(text)))...)
}

// close closes the files, and removes those that were made for nothing.
func (o *outputs) close() {
	for _, out := range o.all {
		if out.file != nil {
			out.file.Close()
		}
		if out.created && !out.written {
			os.Remove(out.path)
		}
	}
}
