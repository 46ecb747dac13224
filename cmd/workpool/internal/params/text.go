package params

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxFileSize = 16 << 20

// ReadBody returns the body of a request from a file. JSON comes back as UTF-8 with
// no byte order mark, as servers expect. Anything else comes back as it is.
func ReadBody(path string) (string, error) {
	data, err := readFile(path)
	if err != nil {
		return "", err
	}
	if len(data) == 0 {
		return "", fmt.Errorf("%s is empty", path)
	}
	if text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data); err == nil && IsJSON(string(text)) {
		return string(text), nil
	}
	return string(data), nil
}

// readFile returns the contents of a file or a pipe of up to maxFileSize bytes.
func readFile(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxFileSize+1))
	if len(data) > maxFileSize {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", path, maxFileSize>>20)
	}
	return data, err
}

// ReadText returns a UTF-8 or UTF-16 file as UTF-8 whose lines end in "\n".
func ReadText(path string) (string, error) {
	data, err := readFile(path)
	if err != nil {
		return "", err
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(unmarkedEncoding(data).NewDecoder()), data)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	if bytes.IndexByte(data, 0) >= 0 {
		return "", fmt.Errorf("%s is not text; save it as plain text or CSV, in UTF-8", path)
	}

	// Joining files leaves their byte order marks in the middle, and DOS ends one with ^Z.
	text := strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n", "\uFEFF", "").Replace(string(data))
	text = strings.TrimSuffix(text, "\x1a")
	if i := strings.IndexRune(text, utf8.RuneError); i >= 0 {
		return "", fmt.Errorf("%s: line %d is neither UTF-8 nor UTF-16; save the file as UTF-8",
			path, 1+strings.Count(text[:i], "\n"))
	}
	return text, nil
}

// unmarkedEncoding recognises UTF-16 that has no byte order mark by the zero half
// of its first character.
func unmarkedEncoding(data []byte) encoding.Encoding {
	switch bytes.IndexByte(data, 0) {
	case 0:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	case 1:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	}
	return unicode.UTF8
}
