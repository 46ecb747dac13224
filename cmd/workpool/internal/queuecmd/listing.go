package queuecmd

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"time"
	"unicode/utf8"
)

// A listing shows values of type V as a table, or as JSON objects of type J.
type listing[V, J any] struct {
	heading, none string
	row           func(V) string
	object        func(V) J
}

func (l listing[V, J]) write(w io.Writer, asJSON bool, values iter.Seq2[V, error]) error {
	if asJSON {
		return l.writeArray(w, values)
	}
	table, empty := newTable(w), true
	for v, err := range values {
		if err != nil {
			return errors.Join(err, table.Flush())
		}
		if empty {
			fmt.Fprintln(table, l.heading)
			empty = false
		}
		fmt.Fprintln(table, l.row(v))
	}
	if empty {
		fmt.Fprintln(table, l.none)
	}
	return table.Flush()
}

// writeArray writes a value at a time, since all may not fit in memory.
func (l listing[V, J]) writeArray(w io.Writer, values iter.Seq2[V, error]) error {
	before, end := "[\n", "[]\n"
	for v, err := range values {
		if err != nil {
			return err
		}
		if err := writeJSON(w, before, l.object(v), ""); err != nil {
			return err
		}
		before, end = ",\n", "\n]\n"
	}
	_, err := io.WriteString(w, end)
	return err
}

// A payload is a stored task in JSON.
type payload struct {
	Data   *string `json:"data,omitempty"`        // if it is UTF-8,
	Binary []byte  `json:"data_base64,omitempty"` // or else
}

func payloadOf(data []byte) payload {
	if utf8.Valid(data) {
		return payload{Data: new(string(data))}
	}
	return payload{Binary: data}
}

func timeCell(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return t.UTC().Format(time.RFC3339)
}
