package params

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A Dialect says how a database quotes and comments.
type Dialect int

// The dialects of SQL.
const (
	PostgreSQL Dialect = iota
	SQLite
)

type tokenKind int

const (
	blank tokenKind = iota // white space or a comment
	word
	parameter
	other // quoted text or a symbol
)

var (
	leadingPlaceholder = regexp.MustCompile(`^` + placeholder.String())
	dollarQuote        = regexp.MustCompile(`^\$(?:[A-Za-z_[:^ascii:]][\w[:^ascii:]]*)?\$`)
	escapeString       = regexp.MustCompile(`(?s)^[eE]'(?:[^'\\]|\\.|'')*'`)
)

func isWordByte(b byte) bool {
	return b == '_' || b == '$' || b >= utf8.RuneSelf || 'a' <= b|0x20 && b|0x20 <= 'z' || '0' <= b && b <= '9'
}

// next returns the kind and the length of the token with which sql begins.
func (d Dialect) next(sql string) (tokenKind, int, error) {
	if n, err := d.quoted(sql); n > 0 || err != nil {
		if found := placeholder.FindString(sql[:n]); found != "" {
			err = fmt.Errorf("%s is bound as a parameter, so it must not be inside quotes; if it is meant as text, write %s", found, d.literal(found))
		}
		return other, n, err
	}
	switch {
	case strings.HasPrefix(sql, "--"):
		line, _, _ := strings.Cut(sql, "\n")
		return blank, len(line), nil
	case strings.HasPrefix(sql, "/*"):
		n, err := d.comment(sql)
		return blank, n, err
	case strings.HasPrefix(sql, "{{"):
		if found := leadingPlaceholder.FindString(sql); found != "" {
			return parameter, len(found), nil
		}
		return other, 0, fmt.Errorf("%.20q is not a placeholder such as {{column}} or {{seq()}}", sql)
	case strings.IndexByte(" \t\r\n\f\v", sql[0]) >= 0:
		return blank, 1, nil
	case isWordByte(sql[0]):
		n := 1
		for n < len(sql) && isWordByte(sql[n]) {
			n++
		}
		if i := strings.IndexFunc(sql[:n], unicode.IsSpace); i >= 0 { // as when it is pasted from a page
			space, _ := utf8.DecodeRuneInString(sql[i:])
			return other, 0, fmt.Errorf("the database would take the special space %U for a letter; type a plain one", space)
		}
		return word, n, nil
	}
	return other, 1, nil
}

// literal returns SQL for the text of a placeholder, which does not look like one.
func (d Dialect) literal(found string) string {
	if d == PostgreSQL { // where a string that was joined could not stand for an array
		return `its first brace as \x7b in an E string: E'\x7b` + found[1:] + `'`
	}
	return `its braces apart: ('{' || '` + found[1:] + `')`
}

// Check returns the first fault in the quotes, comments or placeholders of text. That needs no parameters.
func (d Dialect) Check(text string) error {
	_, err := None().split(text, d)
	return err
}

// quoted returns the length of the string or quoted name with which sql begins, or 0. A doubled
// quote mark reads as two strings side by side, which does no harm.
func (d Dialect) quoted(sql string) (int, error) {
	open, closing := sql[:1], sql[:1]
	switch {
	case open == `'` || open == `"` || d == SQLite && open == "`":
	case d == SQLite && open == "[":
		closing = "]"
	case d == PostgreSQL && open == "$" && dollarQuote.MatchString(sql):
		open = dollarQuote.FindString(sql)
		closing = open
	case d == PostgreSQL && (strings.HasPrefix(sql, "e'") || strings.HasPrefix(sql, "E'")):
		if found := escapeString.FindString(sql); found != "" {
			return len(found), nil
		}
		return 0, errors.New("the quote E' is never closed")
	default:
		return 0, nil
	}
	inside, _, closed := strings.Cut(sql[len(open):], closing)
	if !closed {
		return 0, fmt.Errorf("the quote %s is never closed", open)
	}
	return len(open) + len(inside) + len(closing), nil
}

// comment returns the length of a comment in /* and */. They nest in PostgreSQL, and SQLite lets
// one run to the end.
func (d Dialect) comment(sql string) (int, error) {
	for i, depth := 2, 1; i < len(sql); i++ {
		switch {
		case strings.HasPrefix(sql[i:], "*/"):
			if i, depth = i+1, depth-1; depth == 0 {
				return i + 1, nil
			}
		case d == PostgreSQL && strings.HasPrefix(sql[i:], "/*"):
			i, depth = i+1, depth+1
		}
	}
	if d == SQLite {
		return len(sql), nil
	}
	return 0, errors.New("the comment /* is never closed")
}
