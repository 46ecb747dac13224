package page

import (
	"os"
	"path/filepath"
	"testing"
)

func TestFillChangesOnlyTheNamedFigures(t *testing.T) {
	const other = "<!--figures:b-->\nkept\n<!--end-->\n"
	for _, c := range []struct{ name, text, want string }{
		{"filled", "top\n<!--figures:a-->\nold\n<!--end-->\n" + other, "top\n<!--figures:a-->\n\nnew\n\n<!--end-->\n" + other},
		{"no place", other, other},
		{"no end", "<!--figures:a-->\nprose\n", "<!--figures:a-->\nprose\n"},
		{"another's end", "<!--figures:a-->\nprose\n" + other, "<!--figures:a-->\nprose\n" + other},
	} {
		file := filepath.Join(t.TempDir(), "page.md")
		if err := os.WriteFile(file, []byte(c.text), 0o600); err != nil {
			t.Fatal(err)
		}
		err := Fill(file, "a", "new\n")
		if got, _ := os.ReadFile(file); string(got) != c.want || (err == nil) != (c.text != c.want) {
			t.Errorf("%s: got %q, %v", c.name, got, err)
		}
	}
}
