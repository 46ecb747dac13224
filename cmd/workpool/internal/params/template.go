package params

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// placeholder matches the name of a column, or anything that looks like a generated value.
var placeholder = regexp.MustCompile(`\{\{ *(?:[\pL_][\pL\pN_ .-]*|[A-Za-z_]+\([\w ,.+()-]*)\}\}`)

// generatorStart matches the start of a generated value. Outside a placeholder, it is a mistyped one.
var generatorStart = regexp.MustCompile(`(?i)\{\{ *(?:seq|random|uuid) *\(`)

// Names returns the distinct names of the placeholders in texts, in lower case.
func Names(texts ...string) []string {
	var names []string
	for _, text := range texts {
		for _, found := range placeholder.FindAllString(text, -1) {
			if name := nameOf(found); !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

func nameOf(found string) string {
	name := strings.ToLower(strings.Trim(found, "{ }"))
	if isGenerated(name) { // spaces make no difference
		name = strings.Join(strings.Fields(name), " ")
		return strings.NewReplacer("( ", "(", " , ", ",", " ,", ",", ", ", ",", " )", ")").Replace(name)
	}
	return name
}

// A Template is text with places for a row's values. Each value is encoded for its
// place, so that it cannot change the meaning of the text around it.
type Template struct {
	slots []slot
	tail  string
}

type slot struct {
	lead   string // the text since the last slot
	column int
	encode func(string) string
}

// Fill returns the text with the values of row, which is from the template's table.
func (t Template) Fill(row Row) string {
	if len(t.slots) == 0 {
		return t.tail
	}
	var b strings.Builder
	for _, s := range t.slots {
		b.WriteString(s.lead)
		b.WriteString(s.encode(row.Values[s.column]))
	}
	b.WriteString(t.tail)
	return b.String()
}

// A place says how values are written where a placeholder stands.
type place struct {
	encode func(string) string
	check  func(string) error // nil if any value will do
}

// compile makes a template of text, asking locate about each placeholder in turn,
// and checks every row against it.
func (t *Table) compile(text string, locate func(before, after string) (place, error)) (Template, error) {
	if start := generatorStart.FindString(placeholder.ReplaceAllString(text, "_")); start != "" {
		return Template{}, fmt.Errorf("what begins with %q is not one of %s", start, generators)
	}
	var template Template
	done := 0
	for _, at := range placeholder.FindAllStringIndex(text, -1) {
		found := text[at[0]:at[1]]
		p, err := locate(text[:at[0]], text[at[1]:])
		if err != nil {
			return Template{}, fmt.Errorf("%s %w", found, err)
		}
		column := slices.Index(t.Columns, nameOf(found))
		if err := t.check(column, p); err != nil {
			return Template{}, err
		}
		template.slots = append(template.slots, slot{text[done:at[0]], column, p.encode})
		done = at[1]
	}
	template.tail = text[done:]
	return template, nil
}

func (t *Table) check(column int, p place) error {
	if p.check == nil {
		return nil
	}
	for _, row := range t.Rows {
		if err := p.check(row.Values[column]); err != nil {
			return fmt.Errorf("%s%s %.40q %w", t.Where(row), t.Columns[column], row.Values[column], err)
		}
	}
	return nil
}

func verbatim(value string) string { return value }

// Whole returns a template that is either one placeholder or fixed text.
func (t *Table) Whole(text string) (Template, error) {
	return t.compile(text, func(before, after string) (place, error) {
		if before != "" || after != "" {
			return place{}, errors.New("must be a whole argument, not part of one")
		}
		return place{encode: verbatim}, nil
	})
}

// URL returns a template that escapes values into a URL's path and query.
func (t *Table) URL(text string) (Template, error) {
	return t.compile(text, func(before, _ string) (place, error) {
		switch {
		case strings.Contains(before, "#"):
			return place{}, errors.New("is after a # in the URL, and that part is never sent; write the # as %23")
		case strings.Contains(before, "?"):
			return place{encode: url.QueryEscape}, nil
		case strings.Count(before, "/") < len("///"):
			return place{}, errors.New("may be in the URL's path or query, but not in its host")
		}
		return place{url.PathEscape, func(value string) error {
			if value == "." || value == ".." {
				return errors.New("would name another path in the URL")
			}
			return nil
		}}, nil
	})
}

// Form returns a template that escapes values into a URL-encoded form.
func (t *Table) Form(text string) (Template, error) {
	return t.compile(text, func(_, _ string) (place, error) { return place{encode: url.QueryEscape}, nil })
}

var (
	jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)
	jsonScalar = regexp.MustCompile(`^(?:true|false|null|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?)$`)
)

// IsJSON reports whether text is a JSON object or array, given values for its
// placeholders.
func IsJSON(text string) bool {
	text = strings.TrimSpace(placeholder.ReplaceAllString(text, "null"))
	return strings.IndexAny(text, "{[") == 0 && json.Valid([]byte(text))
}

// JSON returns a template in which "{{name}}" is a string, and {{name}} without
// quotes is a number, a Boolean or null.
func (t *Table) JSON(text string) (Template, error) {
	if !IsJSON(text) {
		return Template{}, errors.New(`not JSON such as {"name": "value"}, with double quotes round names and strings`)
	}
	return t.compile(text, func(before, after string) (place, error) {
		_, open, inString := strings.Cut(jsonString.ReplaceAllString(before, ""), `"`)
		after, closed := strings.CutPrefix(after, `"`)
		switch {
		case !inString:
			return place{verbatim, checkScalar}, nil
		case open != "" || !closed || strings.HasPrefix(strings.TrimSpace(after), ":"):
			return place{}, errors.New("must be a whole JSON value, not a name or part of a string")
		}
		return place{encode: escapeJSON}, nil
	})
}

func checkScalar(value string) error {
	if !jsonScalar.MatchString(value) {
		return errors.New("is not a JSON number; for a string, put quotes round the placeholder")
	}
	return nil
}

func escapeJSON(value string) string {
	quoted, _ := json.Marshal(value) // a string always can be
	return string(quoted[1 : len(quoted)-1])
}
