module github.com/workpool/workpool/verify

go 1.25.0

require (
	github.com/anishathalye/porcupine v1.3.1
	github.com/workpool/workpool v0.0.0
)

replace github.com/workpool/workpool => ../
