// Package browser tests the page of package pooldebug in headless Chromium, which must be on the PATH. Its driver is
// slow to compile, so it needs a tag:
//
//	go test -tags browser ./dev/browser
package browser
