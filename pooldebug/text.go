package pooldebug

import (
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/workpool/workpool/internal/observe"
	"github.com/workpool/workpool/internal/words"
)

// A count is a number in JSON, and has commas on the page.
type count int64

func (c count) String() string { return words.Whole(int64(c)) }

// Seconds are a number in JSON, and have the unit that suits them on the page.
type seconds float64

func secondsOf(d time.Duration) seconds { return seconds(d.Round(10 * time.Nanosecond).Seconds()) }

func (s seconds) String() string {
	for _, unit := range []struct {
		name        string
		from, worth float64
	}{{"days", 48 * 3600, 24 * 3600}, {"h", 2 * 3600, 3600}, {"min", 120, 60}, {"s", 0.9995, 1}, {"ms", 0.9995e-3, 1e-3}, {"µs", 1e-9, 1e-6}} {
		if float64(s) >= unit.from {
			return figure(float64(s)/unit.worth) + " " + unit.name
		}
	}
	return "0"
}

// figure returns x to two significant digits, or to its units if that is more.
func figure(x float64) string {
	if x >= 9.95 {
		return count(x + 0.5).String()
	}
	return strconv.FormatFloat(x, 'g', 2, 64)
}

// A rate is so many in a second.
type rate float64

func (r rate) String() string { return figure(float64(r)) + "/s" }

const longestText = 200

type patterns struct{ arguments, offset, internal *regexp.Regexp }

var thePatterns = sync.OnceValue(func() patterns {
	return patterns{
		arguments: regexp.MustCompile(`(?m)\([^()\n]+\)$`),
		offset:    regexp.MustCompile(`(?m) \+0x[0-9a-f]+$`),
		internal:  regexp.MustCompile(`(?m)^(created by )?` + regexp.QuoteMeta(observe.Internal) + `.*\n\t.*\n?`),
	}
})

// shown returns a user's text as the page has it: short, and with nothing that would turn the text around it.
func shown(s string) string {
	s = observe.WithoutSecrets(s)
	if len(s) > longestText {
		s = strings.ToValidUTF8(s[:longestText], "") + "…"
	}
	return strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Bidi_Control, r) {
			return unicode.ReplacementChar
		}
		return r
	}, s)
}

// shownKey is shown for a key, which may be nil.
func shownKey(key any) string { return shown(observe.KeyText(key)) }

// shownStack leaves out the pool's own frames, and the arguments of each call, among which is the value of a task.
func shownStack(stack []byte) string {
	stack = thePatterns().internal.ReplaceAll(stack, nil)
	stack = thePatterns().arguments.ReplaceAll(stack, []byte("(...)"))
	return observe.WithoutSecrets(strings.TrimSpace(string(thePatterns().offset.ReplaceAll(stack, nil))))
}

// shownSource returns the name of a function without its import path, and the base of its file with the line.
func shownSource(s observe.Source) (name, at string) {
	head, _, _ := strings.Cut(s.Func, "[")
	name = shown(s.Func[strings.LastIndex(head, "/")+1:])
	if s.File != "" {
		at = fmt.Sprintf("%s:%d", path.Base(s.File), s.Line)
	}
	return name, at
}
