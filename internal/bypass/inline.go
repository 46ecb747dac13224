package bypass

// See inline.go in the root package.
var _ Queue[func()]
