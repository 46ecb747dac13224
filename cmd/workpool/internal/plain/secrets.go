package plain

import (
	"errors"
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

const (
	mask = "xxxxx"

	// A shorter secret is masked only where it is quoted in its setting. Masking
	// every "1" would garble a message, and so give the secret away.
	minSecret = 4
)

const secretKey = `(?i)(?:pass|pwd|secret|token|key|authorization|signature)[\w-]*`

// Each pattern has one group, the secret.
var secretPatterns = []*regexp.Regexp{
	regexp.MustCompile(`(?s)(?:://|^)[^:/\s]*:([^/].*)@`),                                 // user:password@host
	regexp.MustCompile(secretKey + `[=:]([^&\s]+)`),                                       // ?password=value&
	regexp.MustCompile(`(?s)(?:^|[\s;])[\w-]*` + secretKey + `\s*=\s*((?:\\.|[^\s\\])+)`), // password = value
	regexp.MustCompile(`(?s)` + secretKey + `\s*[=:]\s*'((?:\\.|[^'\\])+)`),               // password='a value'
	regexp.MustCompile(`(?s)^(?:(?:-H|--header=)[^:]*:|[\w-]+: )\s*(.+)`),                 // Header: value
	regexp.MustCompile(`(?i)\b(?:bearer|basic)\s+(\S+)`),
}

var escaped = regexp.MustCompile(`(?s)\\(.)`)

var (
	secretFlag = regexp.MustCompile(`(?i)^--?[\w-]*(?:pass|pwd|secret|token|key)[\w-]*$`)
	pairFlag   = regexp.MustCompile(`^(?:-H|--header|-u|--user)$`) // followed by name:secret
)

// A Redactor hides the passwords and header values of a command line in
// messages that may quote them.
type Redactor struct {
	sightings []sighting
}

// A sighting is a text in which the bytes from start to end are a secret.
type sighting struct {
	text       string
	start, end int
}

// NewRedactor returns a Redactor for the secrets in args.
func NewRedactor(args []string) Redactor {
	var r Redactor
	for i, arg := range args {
		for _, pattern := range secretPatterns {
			for _, at := range pattern.FindAllStringSubmatchIndex(arg, -1) {
				r.hide(arg[at[2]:at[3]])
				r.hideBetween(arg[at[0]:at[2]], arg[at[2]:at[3]], arg[at[3]:at[1]])
			}
		}
		switch {
		case i == 0:
		case secretFlag.MatchString(args[i-1]):
			r.hide(arg)
		case pairFlag.MatchString(args[i-1]):
			_, secret, _ := strings.Cut(arg, ":")
			r.hide(strings.TrimSpace(secret))
		}
	}
	return r
}

// hide hides a secret wherever it stands, as it was typed and as a parser would read it.
func (r *Redactor) hide(secret string) {
	decoded, _ := url.PathUnescape(secret)
	for _, s := range []string{secret, decoded, escaped.ReplaceAllString(secret, "$1")} {
		if len(s) >= minSecret {
			r.hideBetween("", s, "")
		}
	}
}

func (r *Redactor) hideBetween(before, secret, after string) {
	for _, s := range [][3]string{{before, secret, after}, {quoted(before), quoted(secret), quoted(after)}} {
		r.sightings = append(r.sightings, sighting{s[0] + s[1] + s[2], len(s[0]), len(s[0]) + len(s[1])})
	}
}

// quoted returns text as %q shows it, without the quote marks.
func quoted(text string) string {
	q := strconv.Quote(text)
	return q[1 : len(q)-1]
}

// Error returns err's message as a [Line] with the secrets hidden, in an error that
// does not wrap the original. It returns nil for nil.
func (r Redactor) Error(err error) error {
	if err == nil {
		return nil
	}
	// Secrets may overlap, so all are found before any is replaced.
	message := err.Error()
	hidden := make([]bool, len(message))
	for _, s := range r.sightings {
		for from := 0; ; from++ {
			i := strings.Index(message[from:], s.text)
			if i < 0 {
				break
			}
			from += i
			for j := s.start; j < s.end; j++ {
				hidden[from+j] = true
			}
		}
	}
	var b strings.Builder
	for i := range len(message) {
		if !hidden[i] {
			b.WriteByte(message[i])
		} else if i == 0 || !hidden[i-1] {
			b.WriteString(mask)
		}
	}
	return errors.New(Line(b.String()))
}
