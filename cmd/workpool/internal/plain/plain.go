// Package plain puts text and numbers in a form that is safe and easy to read.
package plain

import (
	"strings"
	"unicode"
)

// Line returns s as one line that a terminal shows and does not act on. Each run
// of white space becomes a space, and what is not printable becomes U+FFFD.
func Line(s string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return unicode.ReplacementChar
	}, strings.Join(strings.Fields(s), " "))
}
