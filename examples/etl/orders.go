package main

import (
	"bufio"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

type order struct {
	ID        string `json:"order"`
	SKU       string `json:"sku"`
	Quantity  int    `json:"quantity"`
	UnitCents int    `json:"unit_cents"`

	line int
}

// readOrders yields the orders in a CSV file, and ends at the first error.
func readOrders(file io.Reader, comma rune) iter.Seq2[order, error] {
	return func(yield func(order, error) bool) {
		rows := newTable(file, comma)
		err := rows.readHeader("order", "sku", "quantity")
		for err == nil {
			var o order
			if o, err = nextOrder(rows); err == nil && !yield(o, nil) {
				return
			}
		}
		if !errors.Is(err, io.EOF) {
			yield(order{}, err)
		}
	}
}

func nextOrder(rows *table) (order, error) {
	row, err := rows.next()
	if err != nil {
		return order{}, err
	}
	o := order{ID: row[rows.column["order"]], SKU: row[rows.column["sku"]], line: rows.line}
	if o.ID == "" || o.SKU == "" {
		return o, fmt.Errorf("line %d: the order or the sku is empty", o.line)
	}
	quantity := row[rows.column["quantity"]]
	if o.Quantity, err = strconv.Atoi(quantity); err != nil {
		return o, fmt.Errorf("line %d: the quantity is %q, want a whole number in plain digits", o.line, quantity)
	}
	return o, nil
}

// A table is a CSV file whose first row names its columns.
type table struct {
	reader *csv.Reader
	column map[string]int
	width  int // of the header, once that has been read
	line   int // where the last row began
}

func newTable(file io.Reader, comma rune) *table {
	text := bufio.NewReader(file)
	if first, _, err := text.ReadRune(); err == nil && first != '\uFEFF' { // spreadsheets begin with this mark
		_ = text.UnreadRune() // it cannot fail after a read
	}
	reader := csv.NewReader(text)
	reader.Comma, reader.FieldsPerRecord = comma, -1
	return &table{reader: reader, column: make(map[string]int)}
}

func (t *table) readHeader(names ...string) error {
	header, err := t.next()
	if errors.Is(err, io.EOF) {
		return errors.New("the file is empty")
	} else if err != nil {
		return err
	}
	if strings.Contains(strings.Join(header, ""), "\r") { // or the whole file could pass for its header
		return errors.New("the lines end in CR alone; save the file with LF or CRLF")
	}
	for _, name := range names {
		matches := func(cell string) bool { return strings.EqualFold(cell, name) }
		i := slices.IndexFunc(header, matches)
		if i < 0 {
			return fmt.Errorf("line %d: no column is named %q in %.40q; the first row must name the columns, with %q between them (see -comma)",
				t.line, name, header, t.reader.Comma)
		}
		if slices.ContainsFunc(header[i+1:], matches) {
			return fmt.Errorf("line %d: two columns are named %q", t.line, name)
		}
		t.column[name] = i
	}
	t.width = len(header)
	return nil
}

// next returns the next row that is not blank, with its cells trimmed.
func (t *table) next() ([]string, error) {
	for {
		row, err := t.reader.Read()
		if err != nil {
			return nil, err
		}
		t.line, _ = t.reader.FieldPos(0)
		for i, cell := range row {
			if row[i] = strings.TrimSpace(cell); !utf8.ValidString(cell) {
				return nil, fmt.Errorf("line %d: the text is not UTF-8; save the file as CSV UTF-8", t.line)
			}
		}
		switch {
		case strings.Join(row, "") == "":
		case t.width > 0 && len(row) != t.width:
			return nil, fmt.Errorf("line %d: %d columns, and the first row has %d", t.line, len(row), t.width)
		default:
			return row, nil
		}
	}
}
