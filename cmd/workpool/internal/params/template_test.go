package params

import (
	"fmt"
	"strings"
	"testing"
)

func TestValuesStayValues(t *testing.T) {
	table := &Table{Source: "p.csv", Columns: []string{"v", "n", "dots"}, Rows: []Row{{2, []string{`a/"b" &c=?`, "-1.5", ".."}}}}
	for _, c := range []struct {
		compile            func(string) (Template, error)
		text, want, refuse string
	}{
		{table.URL, "http://h/{{v}}?q={{ V }}", "http://h/a%2F%22b%22%20&c=%3F?q=a%2F%22b%22+%26c%3D%3F", ""},
		{table.URL, "http://{{v}}.h/", "", "not in its host"},
		{table.URL, "http://h:80{{n}}?a=/", "", "not in its host"},
		{table.URL, "http://h/a/{{dots}}", "", `p.csv: line 2: dots ".." would name another path`},
		{table.URL, "http://h/a?b#{{n}}", "", "after a #"},
		{table.Form, "q={{v}}&x=1", "q=a%2F%22b%22+%26c%3D%3F&x=1", ""},
		{table.JSON, `{"a\"": "{{v}}", "b": [{{n}}]}`, `{"a\"": "a/\"b\" \u0026c=?", "b": [-1.5]}`, ""},
		{table.JSON, `{"a": {"$gt":{{n}}}}`, `{"a": {"$gt":-1.5}}`, ""},
		{table.JSON, `{"a": {{v}}}`, "", "is not a JSON number"},
		{table.JSON, `{"a": "x == {{v}}"}`, "", "must be a whole JSON value"},
		{table.JSON, `{"a": "{{v}}{{v}}"}`, "", "must be a whole JSON value"},
		{table.JSON, `{"{{v}}": 1}`, "", "must be a whole JSON value"},
		{table.JSON, `{a: 1}`, "", "not JSON"},
		{table.Whole, "{{v}}", `a/"b" &c=?`, ""},
		{table.Whole, "{{.Go}}", "{{.Go}}", ""},
		{table.Whole, "echo {{v}}", "", "must be a whole argument"},
	} {
		template, err := c.compile(c.text)
		switch {
		case c.refuse != "" && (err == nil || !strings.Contains(err.Error(), c.refuse)):
			t.Errorf("%s: got error %v, want %q", c.text, err, c.refuse)
		case c.refuse == "" && (err != nil || template.Fill(table.Row(0)) != c.want):
			t.Errorf("%s: got %s, %v; want %s", c.text, template.Fill(table.Row(0)), err, c.want)
		}
	}
}

func TestSQLBindsPlaceholders(t *testing.T) {
	table := &Table{Columns: []string{"a", "b"}, Rows: []Row{{1, []string{"x", "y"}}}}
	s, err := table.SQL("SELECT 'it''s', {{b}} -- don't {{a}}\n, {{a}}, {{b}}")
	if want := "SELECT 'it''s', $1 -- don't {{a}}\n, $2, $3"; err != nil || s.SQL != want {
		t.Errorf("got %q, %v; want %q", s.SQL, err, want)
	}
	if got := fmt.Sprint(s.Args(table.Row(0))); got != "[y x y]" {
		t.Errorf("got arguments %s", got)
	}
	if _, err := table.SQL("SELECT '%{{a}}%'"); err == nil || !strings.Contains(err.Error(), "inside quotes") {
		t.Errorf("a quoted placeholder got %v", err)
	}
}
