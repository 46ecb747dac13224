package params

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func (s Script) String() string {
	parts := []string{s.Begin}
	for _, statement := range s.Statements {
		parts = append(parts, statement.SQL)
	}
	return strings.Join(append(parts, s.End), "|")
}

var scripts = []struct {
	dialect            Dialect
	text, want, refuse string
}{
	{PostgreSQL, "SELECT 1;\n-- done\n", "|SELECT 1|", ""},
	{PostgreSQL, "SELECT {{a}};; UPDATE t SET x = {{b}}", "BEGIN|SELECT $1|UPDATE t SET x = $1|COMMIT", ""},
	{SQLite, "SELECT {{a}}; UPDATE t SET x = 1", "BEGIN IMMEDIATE|SELECT $1|UPDATE t SET x = 1|COMMIT", ""},
	{SQLite, "SELECT 1; SELECT 'update'", "BEGIN|SELECT 1|SELECT 'update'|COMMIT", ""},
	{PostgreSQL, "begin isolation level serializable; SELECT 1", "begin isolation level serializable|SELECT 1|COMMIT", ""},
	{PostgreSQL, "DELETE FROM t; ROLLBACK;", "BEGIN|DELETE FROM t|ROLLBACK", ""},
	{PostgreSQL, "SAVEPOINT s; ROLLBACK TO s", "BEGIN|SAVEPOINT s|ROLLBACK TO s|COMMIT", ""},
	{PostgreSQL, `SELECT ';', ";", E'\';', $x$ $$; $x$ /* ; /* ; */ ; */ -- ;`, `|SELECT ';', ";", E'\';', $x$ $$; $x$ /* ; /* ; */ ; */ -- ;|`, ""},
	{PostgreSQL, `SELECT '\', a[{{a}}], b$c$`, `|SELECT '\', a[$1], b$c$|`, ""},
	{PostgreSQL, "SELECT 1 LIMIT{{a}}OFFSET 0", "|SELECT 1 LIMIT $1 OFFSET 0|", ""},
	{SQLite, "SELECT [a;'], `;` /* ;", "|SELECT [a;'], `;` /* ;|", ""},
	{SQLite, "CREATE TRIGGER g AFTER INSERT ON t BEGIN SELECT CASE 1 WHEN 1 THEN 2 END; END", "|CREATE TRIGGER g AFTER INSERT ON t BEGIN SELECT CASE 1 WHEN 1 THEN 2 END; END|", ""},
	{PostgreSQL, "CREATE TEMP TABLE t (begin int)", "|CREATE TEMP TABLE t (begin int)|", ""},
	{PostgreSQL, "SELECT 1;\nSELECT 'a", "", "line 2: the quote ' is never closed"},
	{PostgreSQL, "SELECT $a$ x $b$", "", "the quote $a$ is never closed"},
	{PostgreSQL, "SELECT 1 /* /* */", "", "the comment /* is never closed"},
	{PostgreSQL, "SELECT (1; SELECT 2", "", "never closed"},
	{PostgreSQL, "SELECT '%{{a}}%'", "", "inside quotes"},
	{PostgreSQL, "DO $$ BEGIN PERFORM {{a}}; END $$", "", "inside quotes"},
	{SQLite, "SELECT\u00a01, '\u00a0'", "", "special space U+00A0"},
	{PostgreSQL, "SELECT {{a}", "", "is not a placeholder"},
	{PostgreSQL, "SELECT 1; COMMIT; SELECT 2", "", "one transaction"},
	{PostgreSQL, "BEGIN {{a}}; SELECT 2", "", "take no placeholder"},
	{SQLite, "BEGIN; -- nothing\nCOMMIT", "", "no statement"},
}

func TestSQLIsSplitIntoOneTransaction(t *testing.T) {
	table := &Table{Columns: []string{"a", "b"}}
	for _, c := range scripts {
		script, err := table.SQL(c.text, c.dialect)
		if c.refuse == "" && (err != nil || script.String() != c.want) || c.refuse != "" && (err == nil || !strings.Contains(err.Error(), c.refuse)) {
			t.Errorf("%s\ngot  %s, %v\nwant %s%s", c.text, script, err, c.want, c.refuse)
		}
	}
}

func TestSQLBindsPlaceholders(t *testing.T) {
	table := &Table{Columns: []string{"a", "b"}, Rows: []Row{{1, []string{"x", "y"}}}}
	script, err := table.SQL("SELECT 'it''s', {{b}} -- don't {{a}}\n, {{a}}, {{b}}", PostgreSQL)
	if want := "|SELECT 'it''s', $1 -- don't {{a}}\n, $2, $3|"; err != nil || script.String() != want {
		t.Fatalf("got %q, %v; want %q", script, err, want)
	}
	if got := fmt.Sprint(script.Statements[0].Args(table.Row(0))); got != "[y x y]" {
		t.Errorf("got arguments %s", got)
	}
}

// Each statement that comes out must go in again as itself, with no placeholder left to bind. A
// cut inside a quote, a comment or a block would break that.
func FuzzSQL(f *testing.F) {
	for _, c := range scripts {
		f.Add(c.text, c.dialect == SQLite)
	}
	f.Fuzz(func(t *testing.T, text string, sqlite bool) {
		dialect := PostgreSQL
		if sqlite {
			dialect = SQLite
		}
		script, err := (&Table{Columns: Names(text)}).SQL(text, dialect)
		if err != nil {
			return
		}
		if len(script.Statements) > 1 && (script.Begin == "" || script.End == "") {
			t.Errorf("%q is not a transaction", script)
		}
		for _, s := range script.Statements {
			if slices.Contains(s.columns, -1) {
				t.Errorf("%q has a parameter with no column", s.SQL)
			}
			again, err := None().SQL(s.SQL, dialect)
			if err != nil || again.String() != "|"+s.SQL+"|" {
				t.Errorf("%q reads as %q, %v", s.SQL, again, err)
			}
		}
	})
}
