package cluster

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const wantText = "want UTF-8 with no control character and no space at either end"

// isText reports whether a header would carry value unaltered.
func isText(value string) bool {
	return utf8.ValidString(value) && !strings.ContainsFunc(value, unicode.IsControl) && value == strings.TrimSpace(value)
}

// checkID refuses what a header would alter, which could make two ids one.
func checkID(id string) error {
	switch {
	case len(id) > maxID:
		return fmt.Errorf("id has %d bytes, want at most %d", len(id), maxID)
	case !isText(id):
		return fmt.Errorf("id is %q, %s", id, wantText)
	}
	return nil
}

// idOf returns the id that a task was first submitted with.
func idOf(h nats.Header) string {
	return plainID(cmp.Or(h.Get(headerID), h.Get(jetstream.MsgIDHeader)))
}

// plainID returns the id that another was derived from; see outgoing.
func plainID(derived string) string {
	id, _, _ := strings.Cut(derived, "\t")
	return id
}

// isUserHeader reports whether name is well formed, and means nothing to the servers,
// their clients or the queue.
func isUserHeader(name string) bool {
	lower := strings.ToLower(name)
	malformed := name == "" || strings.ContainsFunc(name, func(r rune) bool {
		return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '-' && r != '_'
	})
	return !malformed && !strings.HasPrefix(lower, "nats-") && !strings.HasPrefix(lower, "workpool-") &&
		name != "Status" && name != "Description"
}

// checkHeaders does not quote a value, which may be a secret.
func checkHeaders(headers map[string]string) error {
	if size := sizeOf(headers); size > maxHeaders {
		return fmt.Errorf("headers are %w: %d bytes, want at most %d", ErrTooLarge, size, maxHeaders)
	}
	for name, value := range headers {
		if !isUserHeader(name) {
			return fmt.Errorf("header name is %.80q, want letters, digits, - and _, and not Status, Description, Nats-* or Workpool-*", name)
		}
		// NATS 2.10 looks for the id at the first place where its name appears, and nowhere else.
		if strings.Contains(name, jetstream.MsgIDHeader) || strings.Contains(value, jetstream.MsgIDHeader) {
			return fmt.Errorf("header %.80s contains %q, which would hide the task's id from some servers", name, jetstream.MsgIDHeader)
		}
		if !isText(value) {
			return fmt.Errorf("header %.80s has a bad value, %s", name, wantText)
		}
	}
	return nil
}

func sizeOf(headers map[string]string) (size int) {
	for name, value := range headers {
		size += len(name) + len(value) + len(": \r\n")
	}
	return size
}

// userHeaders returns the headers that a task was submitted with, or nil. Another
// client may have sent more than a dead letter has room for, and they are ignored.
func userHeaders(h nats.Header) (headers map[string]string) {
	for name := range h {
		if isUserHeader(name) {
			if headers == nil {
				headers = make(map[string]string)
			}
			headers[name] = h.Get(name)
		}
	}
	if sizeOf(headers) > maxHeaders {
		return nil
	}
	return headers
}
