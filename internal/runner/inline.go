package runner

// See inline.go in the root package.
var _ Worker[func()]
