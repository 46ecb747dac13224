package params

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// sqlToken matches a string, a quoted name, a comment or a placeholder.
var sqlToken = regexp.MustCompile(`'[^']*'|"[^"]*"|--.*|(?s:/\*.*?\*/)|` + placeholder.String())

// A Statement is a query with numbered parameters, as PostgreSQL and SQLite take.
type Statement struct {
	SQL     string
	columns []int // by parameter
}

// SQL turns the placeholders in query into parameters. Values never become part of
// its text.
func (t *Table) SQL(query string) (Statement, error) {
	var s Statement
	var err error
	s.SQL = sqlToken.ReplaceAllStringFunc(query, func(token string) string {
		if strings.HasPrefix(token, "{{") {
			s.columns = append(s.columns, slices.Index(t.Columns, nameOf(token)))
			return "$" + strconv.Itoa(len(s.columns))
		}
		if found := placeholder.FindString(token); found != "" && strings.ContainsAny(token[:1], `'"`) {
			err = fmt.Errorf("%s is bound as a parameter, so it must not be inside quotes", found)
		}
		return token
	})
	return s, err
}

// Args returns the statement's arguments for row, in the form that drivers take.
func (s Statement) Args(row Row) []any {
	args := make([]any, len(s.columns))
	for i, column := range s.columns {
		args[i] = row.Values[column]
	}
	return args
}
