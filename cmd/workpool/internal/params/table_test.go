package params

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func read(t *testing.T, name, contents string, columns ...string) (*Table, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(contents), 0o600); err != nil {
		t.Fatal(err)
	}
	return Read(path, columns)
}

func values(table *Table) string {
	var all [][]string
	for _, row := range table.Rows {
		all = append(all, row.Values)
	}
	return fmt.Sprintf("%q", all)
}

func TestReadTakesFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "id,city,unused\n007,Zürich,x\n2,\"Paris, TX\",\n"
	utf16 := func(order unicode.Endianness, bom unicode.BOMPolicy) string {
		encoded, err := unicode.UTF16(order, bom).NewEncoder().String(clean)
		if err != nil {
			t.Fatal(err)
		}
		return encoded
	}
	for name, contents := range map[string]string{
		"clean":           clean,
		"BOM":             "\uFEFF" + clean,
		"CRLF":            strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":              strings.ReplaceAll(clean, "\n", "\r"),
		"blank rows":      "\n" + strings.ReplaceAll(clean, "\n", "\n,,\n \n"),
		"semicolons":      "id;city\n007;Zürich\n2;Paris, TX",
		"tabs":            "x\tid\tcity\n\t007\tZürich\n\t2\tParis, TX\n",
		"title":           "sep=,\nThe \"big\" export, May\n" + clean,
		"spaces and case": "City , ID\nZürich , 007\n \"Paris, TX\", 2\n",
		"joined":          "\uFEFFid,city\n007,Zürich\n\uFEFFid,city\n2,\"Paris, TX\"\n",
		"UTF-16LE":        utf16(unicode.LittleEndian, unicode.UseBOM),
		"UTF-16BE":        utf16(unicode.BigEndian, unicode.UseBOM),
		"UTF-16, no BOM":  utf16(unicode.LittleEndian, unicode.IgnoreBOM),
	} {
		table, err := read(t, "p.csv", contents, "city", "id")
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if got, want := values(table), `[["Zürich" "007"] ["Paris, TX" "2"]]`; got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}

func TestReadTakesEachLineOfATextFileWhole(t *testing.T) {
	table, err := read(t, "p.txt", "\uFEFFa, \"b\"; c\r\n\r\n  d\r\n", "line")
	if err != nil {
		t.Fatal(err)
	}
	if got, want := values(table), `[["a, \"b\"; c"] ["d"]]`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if got := table.Row(3); got.Line != 3 || got.Values[0] != "d" {
		t.Errorf("the fourth task got %v, want the second row again", got)
	}
}

func TestReadNamesWhatIsWrong(t *testing.T) {
	for want, contents := range map[string]string{
		`no header row names a column "city"`:  "id,town\n1,Oslo\n",
		"has no rows of values":                "id,city\n\n",
		`two columns are named "id"`:           "id,city,ID\n1,Oslo,2\n",
		`line 3 has no value for "city"`:       "id,city\n1,Oslo\n2,\n",
		"line 2 has 3 values under 2":          "id,city\n1,Paris, TX\n",
		"line 2 is neither UTF-8 nor UTF-16":   "id,city\n1,Z\xfcrich\n",
		"is not text":                          "PK\x03\x04\x14\x00\x00",
		`extraneous or missing " in quoted-fi`: "id,city\n1,\"Oslo\n2,Rome\n",
		"larger than the limit of 16 MiB":      strings.Repeat("x", maxFileSize+1),
	} {
		if _, err := read(t, "p.csv", contents, "id", "city"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
