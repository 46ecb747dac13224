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
	"github.com/workpool/workpool/cmd/workpool/internal/result"
)

// stdout is the path that stands for standard output.
const stdout = "-"

// An output is a file that a flag names. It is opened before the sweep, so that a
// bad path wastes no measuring, and keeps its old contents until there are new ones.
type output struct {
	flag, path string
	render     func(io.Writer, *result.Result) error // nil for the log

	w      io.Writer
	file   *os.File
	info   fs.FileInfo
	unused bool // it was created, and has not been written
}

type outputs struct {
	json, csv, html, log output
	all                  []*output
}

func (o *outputs) register(cmd *cobra.Command) {
	o.add(cmd, &o.json, "json", "the result as JSON", func(w io.Writer, r *result.Result) error { return r.Write(w) })
	o.add(cmd, &o.csv, "csv", "a row of CSV for each size", report.CSV)
	o.add(cmd, &o.html, "html", "a web page with charts", report.HTML)
}

func (o *outputs) add(cmd *cobra.Command, out *output, flag, what string, render func(io.Writer, *result.Result) error) {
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
	case strings.Contains(out.path, "://"), strings.HasPrefix(out.path, "--"), isSQLite(out.path):
		return errors.New("give it the name of a file to write, or - for stdout")
	}
	_, err = os.Lstat(out.path)
	isNew := errors.Is(err, fs.ErrNotExist)
	if out.file, err = os.OpenFile(out.path, os.O_WRONLY|os.O_CREATE, 0o666); err != nil {
		return err
	}
	out.w, out.unused = out.file, isNew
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

// begin empties the file for its new contents.
func (out *output) begin() error {
	out.unused = false
	if out.file == nil || !out.info.Mode().IsRegular() {
		return nil
	}
	return out.file.Truncate(0)
}

// write writes the text report and each output, whichever of them fail. The text
// goes to stderr if stdout is taken.
func (o *outputs) write(cmd *cobra.Command, r *result.Result) error {
	var errs []error
	text := cmd.OutOrStdout()
	for _, out := range o.all {
		if out.path == stdout {
			text = cmd.ErrOrStderr()
		}
		if out.render == nil {
			continue
		}
		err := out.begin()
		if err == nil {
			err = out.render(out.w, r)
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("--%s: %w", out.flag, err))
		}
	}
	return errors.Join(append(errs, report.Text(text, r, report.WantsColour(text)))...)
}

// close closes the files, and removes those that were made for nothing.
func (o *outputs) close() {
	for _, out := range o.all {
		if out.file != nil {
			out.file.Close()
		}
		if out.unused {
			os.Remove(out.path)
		}
	}
}
