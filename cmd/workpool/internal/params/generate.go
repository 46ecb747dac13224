package params

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"

	"github.com/google/uuid"
)

// A generator makes the nth task's value.
type generator func(n int) string

// call matches the name of a generated value. A label only tells two such values apart.
var call = regexp.MustCompile(`^(\w+)\(([^()]*)\)(?: as \w+)?$`)

const generators = "{{seq()}}, {{seq(FIRST)}}, {{random(LOW, HIGH)}} or {{uuid()}}"

// largest keeps a sequence, and the width of a range, within 64 bits.
const largest = math.MaxInt64 / 2

func isGenerated(name string) bool {
	return strings.Contains(name, "(")
}

func newGenerator(name string) (generator, error) {
	parts := call.FindStringSubmatch(name)
	if parts == nil {
		return nil, errors.New("is not one of " + generators)
	}
	var args []int64
	if parts[2] != "" {
		for arg := range strings.SplitSeq(parts[2], ",") {
			n, err := strconv.ParseInt(arg, 10, 64)
			if err != nil || n > largest || n < -largest {
				return nil, fmt.Errorf("takes whole numbers of up to 18 digits, not %q", arg)
			}
			args = append(args, n)
		}
	}

	switch function := parts[1]; {
	case function == "seq" && len(args) <= 1:
		first := append(args, 1)[0]
		return func(n int) string { return strconv.FormatInt(first+int64(n), 10) }, nil
	case function == "random" && len(args) == 2:
		low, high := args[0], args[1]
		if low > high {
			return nil, errors.New("must have the lower bound first")
		}
		return func(int) string { return strconv.FormatInt(low+rand.Int64N(high-low+1), 10) }, nil
	case function == "uuid" && len(args) == 0:
		return func(int) string { return uuid.NewString() }, nil
	}
	return nil, errors.New("is not one of " + generators)
}
