package cluster

import (
	"encoding/json"
	"fmt"
	"strings"
	"unicode/utf16"
)

// clip shortens a cause to what is stored.
func clip(cause string) string {
	const more = "…"
	if len(cause) > maxCause {
		return strings.ToValidUTF8(cause[:maxCause-len(more)], "") + more
	}
	return cause
}

// encodeCause makes any text safe in a header. It is all ASCII, since some clients
// do not give other headers as strings.
func encodeCause(cause string) string {
	quoted, _ := json.Marshal(clip(cause)) // a string cannot fail
	var ascii []byte
	for _, r := range string(quoted) {
		if r <= '~' {
			ascii = append(ascii, byte(r))
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			ascii = fmt.Appendf(ascii, `\u%04x`, unit)
		}
	}
	return string(ascii)
}

func decodeCause(header string) (cause string) {
	if json.Unmarshal([]byte(header), &cause) != nil {
		return header
	}
	return cause
}
