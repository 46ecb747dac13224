package queuecmd

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/workpool/workpool/cmd/workpool/internal/plain"
)

func newTable(w io.Writer) *tabwriter.Writer { return tabwriter.NewWriter(w, 0, 0, 2, ' ', 0) }

// cell returns text as one safe line of at most width characters.
func cell(text string, width int) string {
	if utf8.RuneCountInString(text) > width {
		text = fmt.Sprintf("%.*s…", width-1, text)
	}
	return plain.Line(text)
}

// writeJSON writes value between two strings. It escapes all that is not printable,
// where encoding/json leaves some characters that a terminal acts on.
func writeJSON[V any](w io.Writer, before string, value V, after string) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	var text strings.Builder
	for _, r := range string(data) {
		if unicode.IsPrint(r) {
			text.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&text, `\u%04x`, unit)
		}
	}
	_, err = io.WriteString(w, before+text.String()+after)
	return err
}
