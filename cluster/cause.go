package cluster

import (
	"encoding/json"
	"strings"
)

// clip shortens a cause to what is stored.
func clip(cause string) string {
	const more = "…"
	if len(cause) > maxCause {
		return strings.ToValidUTF8(cause[:maxCause-len(more)], "") + more
	}
	return cause
}

// encodeCause makes any text safe in a header.
func encodeCause(cause string) string {
	quoted, _ := json.Marshal(clip(cause)) // a string cannot fail
	return string(quoted)
}

func decodeCause(header string) (cause string) {
	if json.Unmarshal([]byte(header), &cause) != nil {
		return header
	}
	return cause
}
