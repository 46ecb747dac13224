// Package words writes figures for people to read. Packages sweep and pooldebug and the command share it.
package words

import (
	"math"
	"strconv"
	"strings"
)

// Number returns x to three significant digits, or to its units if that is more.
func Number(x float64) string {
	if x < 99.95 && x > 0 {
		return strconv.FormatFloat(x, 'f', min(2-int(math.Floor(math.Log10(x))), 6), 64)
	}
	return grouped(strconv.FormatFloat(math.Round(x), 'f', 0, 64))
}

// grouped puts commas between the thousands of a whole number.
func grouped(digits string) string {
	if len(strings.TrimPrefix(digits, "-")) <= 3 {
		return digits
	}
	return grouped(digits[:len(digits)-3]) + "," + digits[len(digits)-3:]
}

// Percent returns a fraction as a percentage, with a decimal only under 10%.
func Percent(fraction float64) string {
	if fraction >= 0.1 {
		return strconv.FormatFloat(100*fraction, 'f', 0, 64) + "%"
	}
	return strconv.FormatFloat(math.Round(1000*fraction)/10, 'f', -1, 64) + "%"
}

// Seconds returns a time in the unit that suits it.
func Seconds(s float64) string {
	switch {
	case s >= 2*60*60:
		return Number(s/(60*60)) + " h"
	case s >= 5*60:
		return Number(s/60) + " min"
	case s >= 0.9995:
		return Number(s) + " s"
	case s >= 0.9995e-3:
		return Number(s*1e3) + " ms"
	}
	return Number(s*1e6) + " µs"
}

// Count returns n with a noun whose plural ends in "s".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return grouped(strconv.Itoa(n)) + " " + noun
}

// Whole returns n with commas between its thousands.
func Whole(n int64) string { return grouped(strconv.FormatInt(n, 10)) }
