package params

import (
	"encoding/json"
	"fmt"
	"slices"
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
		{table.URL, "http://h/{{v}}/{{uuid()}", "", `"{{uuid(" is not one of`},
		{table.Form, "n={{random(1; 5)}}", "", `"{{random(" is not one of`},
		{table.JSON, `{"a": "{{seq()}"}`, "", `"{{seq(" is not one of`},
		{table.Whole, "{{ SEQ ()}}", "", `"{{ SEQ (" is not one of`},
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

// Whatever the text and the value, a template that compiles keeps the value in its place.
func FuzzPlaceholders(f *testing.F) {
	for _, text := range []string{
		`{"a": "{{v}}", "b": [{{seq()}}, "{{uuid()}}"]}`, `{"a\\": {{v}}}`, `["\"{{v}}"]`, `[{{{v}}}]`, "/a/{{v}}?q={{ V }}#x", "/{{v}}{{v}}/x",
		"{{random(-5, 5) as x}}", "{{random(1,}}", "?{{v}}={{v}}&b", "/%{{v}}",
	} {
		for _, value := range []string{"1", `a/"b\" &c=?#`, ".", "2e"} {
			f.Add(text, value)
		}
	}
	f.Fuzz(func(t *testing.T, text, value string) {
		table, err := New("", strings.Join(slices.DeleteFunc(placeholder.FindAllString(text, -1), func(s string) bool { return !isGenerated(s) }), ""))
		if err != nil {
			return
		}
		benign := table.Row(0)
		row := Row{Values: slices.Clone(benign.Values)}
		for _, name := range slices.DeleteFunc(Names(text), isGenerated) {
			table.Columns = append(table.Columns, name)
			row.Values, benign.Values = append(row.Values, value), append(benign.Values, "1")
		}
		table.Rows, table.generators = []Row{row}, nil

		if template, err := table.JSON(text); err == nil {
			if got := template.Fill(row); !json.Valid([]byte(got)) || jsonShape(got) != jsonShape(template.Fill(benign)) {
				t.Errorf("the JSON is %s", got)
			}
		}
		if template, err := table.URL("http://host" + text); err == nil && value != "" {
			if got := template.Fill(row); urlShape(got) != urlShape(template.Fill(benign)) {
				t.Errorf("the URL is %s", got)
			}
		}
	})
}

func only(marks, text string) string {
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune(marks, r) {
			return r
		}
		return -1
	}, text)
}

func jsonShape(text string) string { return only("{}[],:", jsonString.ReplaceAllString(text, "")) }

func urlShape(text string) string {
	path, query, _ := strings.Cut(text, "?")
	return fmt.Sprint(only("/#", path), only("&=#", query))
}
