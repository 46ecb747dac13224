// Package pooltest is empty, and must stay. The tests of released versions of the metrics modules
// import it, so without it "go mod tidy" fails in a program that upgrades only this module. Its
// contents are in metrics/internal/pooltest.
package pooltest
