package engine

// See inline.go in the root package.
var (
	_ = New[func()]
	_ = NewKeys[int, func()]
)
