// Package docs has no API. Its tests compile and run the Go code in the pages under
// docs, and check that every Go block of those pages and of the README is in a Go file
// of the repository.
package docs
