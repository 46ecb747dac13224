package plain

import "github.com/workpool/workpool/internal/words"

// Count returns n with a noun whose plural ends in "s".
func Count(n int, noun string) string { return words.Count(n, noun) }
