package cluster

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
)

func TestCoverMatchesEachSecondOfItsRangeOnceAndNoOther(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		last := random.Int64N(lastSecond)
		first := last - random.Int64N(last+1)>>random.IntN(34)
		next, patterns := first, 0
		for from, pattern := range cover(first, last) {
			bound := func(digit string) int64 {
				n, _ := strconv.ParseInt(strings.NewReplacer(".", "", "*", digit).Replace(pattern), 10, 64)
				return n
			}
			if from != next || bound("0") != next {
				t.Fatalf("%d to %d: %s comes at %d", first, last, pattern, next)
			}
			next, patterns = bound("9")+1, patterns+1
		}
		if next != last+1 || patterns > 2*9*secondDigits {
			t.Fatalf("%d to %d: %d patterns end at %d", first, last, patterns, next-1)
		}
	}
}
