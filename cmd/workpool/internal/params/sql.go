package params

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A Script is a task's SQL. Several statements run as one transaction.
type Script struct {
	Begin, End string // empty for a lone statement
	Statements []Statement
}

// A Statement has numbered parameters, as PostgreSQL and SQLite take.
type Statement struct {
	SQL     string
	Writes  bool  // going by its keywords
	columns []int // by parameter
	words   []string
	hasBody bool // it makes a trigger or a function, whose own statements end in semicolons
}

// Args returns the statement's arguments for row, in the form that drivers take.
func (s Statement) Args(row Row) []any {
	args := make([]any, len(s.columns))
	for i, column := range s.columns {
		args[i] = row.Values[column]
	}
	return args
}

// SQL splits text into statements, and turns their placeholders into parameters. Values never
// become part of the text. A BEGIN at the start, and a COMMIT or ROLLBACK at the end, take the
// place of those that it would add.
func (t *Table) SQL(text string, dialect Dialect) (Script, error) {
	statements, err := t.split(text, dialect)
	if err != nil {
		return Script{}, err
	}
	if slices.ContainsFunc(statements, func(s Statement) bool { return len(s.columns) > 0 && (s.begins() || s.ends()) }) {
		return Script{}, errors.New("BEGIN, COMMIT and ROLLBACK take no placeholder")
	}
	var s Script
	if len(statements) > 0 && statements[0].begins() {
		s.Begin, statements = statements[0].SQL, statements[1:]
	}
	if n := len(statements); n > 0 && statements[n-1].ends() {
		s.End, statements = statements[n-1].SQL, statements[:n-1]
	}
	s.Statements = statements
	switch {
	case len(statements) == 0:
		return Script{}, errors.New("there is no statement to run")
	case slices.ContainsFunc(statements, func(s Statement) bool { return s.begins() || s.ends() }):
		return Script{}, errors.New("the statements run as one transaction, so BEGIN may only be first, and COMMIT or ROLLBACK last")
	case len(statements) == 1 && s.Begin+s.End == "":
		return s, nil
	}
	if s.Begin == "" {
		s.Begin = "BEGIN"
		// SQLite refuses at once a reader that turns writer while another writes.
		if dialect == SQLite && slices.ContainsFunc(statements, func(s Statement) bool { return s.Writes }) {
			s.Begin = "BEGIN IMMEDIATE"
		}
	}
	if s.End == "" {
		s.End = "COMMIT"
	}
	return s, nil
}

func (s Statement) startsWith(words ...string) bool {
	return len(s.words) > 0 && slices.Contains(words, s.words[0])
}

func (s Statement) begins() bool { return s.startsWith("BEGIN", "START") }

func (s Statement) ends() bool {
	return s.startsWith("COMMIT", "END", "ROLLBACK", "ABORT") && !slices.Contains(s.words, "TO") // a savepoint
}

func (t *Table) split(text string, dialect Dialect) (statements []Statement, err error) {
	var s Statement
	var sql strings.Builder
	empty := true // of all but comments
	depth := 0    // of brackets, and of the blocks in a trigger or a function
	flush := func() {
		if s.SQL = strings.TrimSpace(sql.String()); !empty {
			statements = append(statements, s)
		}
		s, empty = Statement{}, true
		sql.Reset()
	}

	for rest := text; rest != ""; {
		kind, n, err := dialect.next(rest)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", 1+strings.Count(text[:len(text)-len(rest)], "\n"), err)
		}
		token := rest[:n]
		rest = rest[n:]
		switch {
		case token == ";" && depth == 0:
			flush()
			continue
		case token == "(":
			depth++
		case token == ")":
			depth--
		case kind == parameter:
			s.columns = append(s.columns, slices.Index(t.Columns, nameOf(token)))
			// The spaces keep it apart from a name or a digit beside it.
			token = "$" + strconv.Itoa(len(s.columns))
			if before := sql.String(); before != "" && isWordByte(before[len(before)-1]) {
				token = " " + token
			}
			if rest != "" && isWordByte(rest[0]) {
				token += " "
			}
		case kind == word:
			depth += s.addWord(strings.ToUpper(token))
		}
		empty = empty && kind == blank
		sql.WriteString(token)
	}
	if depth != 0 {
		return nil, errors.New("a bracket or a block is never closed, or never opened")
	}
	flush()
	return statements, nil
}

// addWord notes a keyword or a name, and returns 1 if it opens a block and -1 if it closes one.
func (s *Statement) addWord(w string) int {
	s.words = append(s.words, w)
	s.Writes = s.Writes || slices.Contains([]string{"INSERT", "UPDATE", "DELETE"}, w) || s.startsWith("REPLACE", "CREATE", "DROP", "ALTER")
	s.hasBody = s.hasBody || s.startsWith("CREATE") && (w == "TRIGGER" || w == "ATOMIC")
	switch {
	case !s.hasBody:
	case w == "BEGIN" || w == "ATOMIC" || w == "CASE":
		return 1
	case w == "END":
		return -1
	}
	return 0
}
