// Package params reads per-task parameters from a file or generates them, and binds them to
// the {{name}} placeholders of a query, URL, body or argument.
package params

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
)

// wholeLine is the placeholder for a line of a text file.
const wholeLine = "line"

// maxTitleRows is how far down a file its header is looked for.
const maxTitleRows = 20

// A Table holds the parameters. It has at least one row.
type Table struct {
	Source  string   // for messages
	Columns []string // in lower case
	Rows    []Row

	// The last columns may be generated. Rows has a sample of each, for checks.
	generators []generator
}

// A Row is one task's parameters.
type Row struct {
	Line   int      // in the source
	Values []string // by column
}

// None returns the table of a target that takes no parameters.
func None() *Table {
	return &Table{Rows: []Row{{}}}
}

// New returns the table for the placeholders in texts. Those that are not generated are read from
// the file at path, which is empty if there is none.
func New(path string, texts ...string) (t *Table, err error) {
	names := Names(texts...)
	switch columns := slices.DeleteFunc(slices.Clone(names), isGenerated); {
	case len(columns) == 0 && path == "":
		t = None()
	case len(columns) == 0:
		return nil, errors.New("--params is given, but the task has no placeholder such as {{line}} or {{column}}")
	case path == "":
		return nil, fmt.Errorf("{{%s}} needs values: give --params FILE, or generate them with %s; "+
			`if it is meant as text, write its first brace as \u007b in JSON or %%7B in a URL or a form`, columns[0], generators)
	default:
		if t, err = Read(path, columns); err != nil {
			return nil, err
		}
	}
	for _, name := range names {
		if !isGenerated(name) {
			continue
		}
		generate, err := newGenerator(name)
		if err != nil {
			return nil, fmt.Errorf("{{%s}} %w", name, err)
		}
		t.Columns, t.generators = append(t.Columns, name), append(t.generators, generate)
		sample := generate(0)
		for i := range t.Rows {
			t.Rows[i].Values = append(t.Rows[i].Values, sample)
		}
	}
	return t, nil
}

// Row returns the parameters of the nth task. The rows are used in turn, again and
// again.
func (t *Table) Row(n int) Row {
	row := t.Rows[n%len(t.Rows)]
	if len(t.generators) > 0 {
		row.Values = slices.Clone(row.Values)
		generated := row.Values[len(row.Values)-len(t.generators):]
		for i, generate := range t.generators {
			generated[i] = generate(n)
		}
	}
	return row
}

// Where returns the prefix for a message about row, which is empty unless the row
// is from a file.
func (t *Table) Where(row Row) string {
	if row.Line == 0 {
		return ""
	}
	return fmt.Sprintf("%s: line %d: ", t.Source, row.Line)
}

// Read reads the named columns from a file with a header row. If the only name is
// "line" and the file is not a .csv or .tsv, each line is a value.
func Read(path string, names []string) (*Table, error) {
	text, err := ReadText(path)
	if err != nil {
		return nil, err
	}
	t := &Table{Source: path, Columns: names}
	ext := strings.ToLower(filepath.Ext(path))
	if slices.Equal(names, []string{wholeLine}) && ext != ".csv" && ext != ".tsv" {
		t.addLines(text)
	} else if err := t.addRecords(text); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if len(t.Rows) == 0 {
		return nil, fmt.Errorf("%s has no rows of values", path)
	}
	return t, nil
}

func (t *Table) addLines(text string) {
	number := 0
	for line := range strings.Lines(text) {
		number++
		if value := strings.TrimSpace(line); value != "" {
			t.Rows = append(t.Rows, Row{number, []string{value}})
		}
	}
}

func (t *Table) addRecords(text string) error {
	r, header, err := findHeader(text, t.Columns)
	if err != nil {
		return err
	}
	places := make([]int, len(t.Columns))
	for i, name := range t.Columns {
		places[i] = slices.IndexFunc(header, named(name))
		if slices.ContainsFunc(header[places[i]+1:], named(name)) {
			return fmt.Errorf("two columns are named %q; rename one", name)
		}
	}

	for {
		record, err := nextRecord(r)
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case slices.Equal(record, header): // files were joined
			continue
		}
		line, _ := r.FieldPos(0)
		if len(record) > len(header) {
			return fmt.Errorf("line %d has %d values under %d column names; put quotes round a value that contains %q",
				line, len(record), len(header), r.Comma)
		}
		row := Row{line, make([]string, len(places))}
		for i, place := range places {
			if place >= len(record) || record[place] == "" {
				return fmt.Errorf("line %d has no value for %q; fill it in or remove the line", line, t.Columns[i])
			}
			row.Values[i] = record[place]
		}
		t.Rows = append(t.Rows, row)
	}
}

// findHeader returns the first row that has all the names, and a reader of what
// follows it. The separator is the one under which there is such a row, so neither
// it nor the number of title rows is a guess.
func findHeader(text string, names []string) (*csv.Reader, []string, error) {
	missing := names
	for _, separator := range ",;\t|" {
		r := csv.NewReader(strings.NewReader(text))
		r.Comma, r.FieldsPerRecord, r.TrimLeadingSpace = separator, -1, separator != '\t'
		for range maxTitleRows {
			record, _ := nextRecord(r) // a title need not be valid CSV
			absent := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
				return slices.ContainsFunc(record, named(name))
			})
			if len(absent) == 0 {
				return r, record, nil
			}
			if len(absent) < len(missing) {
				missing = absent
			}
		}
	}
	return nil, nil, fmt.Errorf("no header row names a column %q; add one, or use {{%s}} with a text file of one value a line",
		missing[0], wholeLine)
}

// nextRecord returns the next row that is not blank, with its values trimmed and
// no empty ones at its end.
func nextRecord(r *csv.Reader) ([]string, error) {
	for {
		record, err := r.Read()
		if err != nil {
			return nil, err
		}
		end := 0
		for i, value := range record {
			if record[i] = strings.TrimSpace(value); record[i] != "" {
				end = i + 1
			}
		}
		if end > 0 {
			return record[:end], nil
		}
	}
}

func named(name string) func(string) bool {
	return func(heading string) bool { return strings.ToLower(heading) == name }
}
