package cluster

import (
	"encoding/json"
	"fmt"
	"strings"
	"unicode/utf16"
)

// clip shortens text to at most size bytes.
func clip(text string, size int) string {
	const more = "…"
	if len(text) > size {
		return strings.ToValidUTF8(text[:size-len(more)], "") + more
	}
	return text
}

func encodeCause(cause string) string { return encodeText(clip(cause, maxCause)) }

// encodeStack returns as much of a stack as fits in room, or "".
func encodeStack(stack string, room int) string {
	const least = 64
	for size := min(len(stack), room); size >= least; size = size * 3 / 4 {
		if encoded := encodeText(clip(stack, size)); len(encoded) <= room {
			return encoded
		}
	}
	return ""
}

// encodeText makes any text safe in a header. It is all ASCII, since some clients
// do not give other headers as strings.
func encodeText(text string) string {
	quoted, _ := json.Marshal(text) // a string cannot fail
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

func decodeText(header string) (text string) {
	if json.Unmarshal([]byte(header), &text) != nil {
		return header
	}
	return text
}
