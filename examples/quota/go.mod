module github.com/workpool/workpool/examples/quota

go 1.26.0

require (
	github.com/workpool/workpool v0.0.0
	golang.org/x/time v0.16.0
)

replace github.com/workpool/workpool => ../..
