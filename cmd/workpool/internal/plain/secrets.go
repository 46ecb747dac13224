package plain

import (
	"cmp"
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	mask = "xxxxx"

	// A shorter secret is masked only where it is quoted in its setting. Masking
	// every "1" would garble a message, and so give the secret away.
	minSecret = 4
)

// Each pattern has one group, the secret.
var secretPatterns = []*regexp.Regexp{
	regexp.MustCompile(`(?s)(?:://|^)[^:/\s]*:([^/].*)@`),                                                      // user:password@host
	regexp.MustCompile(`(?i)(?:pass|pwd|secret|token|key|authorization|signature)[\w-]*[=:]('[^']*'|[^&\s]+)`), // password=value
	regexp.MustCompile(`(?s)^(?:(?:-H|--header=)[^:]*:|[\w-]+: )\s*(.+)`),                                      // Header: value
	regexp.MustCompile(`(?i)\b(?:bearer|basic)\s+(\S+)`),
}

var (
	secretFlag = regexp.MustCompile(`(?i)^--?[\w-]*(?:pass|pwd|secret|token|key)[\w-]*$`)
	pairFlag   = regexp.MustCompile(`^(?:-H|--header|-u|--user)$`) // followed by name:secret
)

// A Redactor hides the passwords and header values of a command line in
// messages that may quote them.
type Redactor struct {
	replacer *strings.Replacer
}

// NewRedactor returns a Redactor for the secrets in args.
func NewRedactor(args []string) Redactor {
	var swaps [][2]string
	hide := func(secret string) {
		decoded, _ := url.PathUnescape(secret)
		quoted := strconv.Quote(secret) // as %q shows it
		for _, s := range []string{secret, decoded, quoted[1 : len(quoted)-1]} {
			if len(s) >= minSecret {
				swaps = append(swaps, [2]string{s, mask})
			}
		}
	}
	for i, arg := range args {
		for _, pattern := range secretPatterns {
			for _, at := range pattern.FindAllStringSubmatchIndex(arg, -1) {
				hide(arg[at[2]:at[3]])
				swaps = append(swaps, [2]string{arg[at[0]:at[1]], arg[at[0]:at[2]] + mask + arg[at[3]:at[1]]})
			}
		}
		switch {
		case i == 0:
		case secretFlag.MatchString(args[i-1]):
			hide(arg)
		case pairFlag.MatchString(args[i-1]):
			_, secret, _ := strings.Cut(arg, ":")
			hide(strings.TrimSpace(secret))
		}
	}

	// The longest goes first, in case one secret begins another.
	slices.SortFunc(swaps, func(a, b [2]string) int { return cmp.Compare(len(b[0]), len(a[0])) })
	var pairs []string
	for _, swap := range swaps {
		pairs = append(pairs, swap[:]...)
	}
	return Redactor{strings.NewReplacer(pairs...)}
}

// Error returns err's message as a [Line] with the secrets hidden, in an error that
// does not wrap the original. It returns nil for nil.
func (r Redactor) Error(err error) error {
	if err == nil {
		return nil
	}
	return errors.New(Line(r.replacer.Replace(err.Error())))
}
