module github.com/workpool/workpool/verify

go 1.26.0

require (
	github.com/anishathalye/porcupine v1.3.1
	github.com/workpool/workpool v0.0.0
)

require (
	golang.org/x/mod v0.43.0 // indirect
	golang.org/x/sync v0.25.0 // indirect
	golang.org/x/tools v0.53.0
)

replace github.com/workpool/workpool => ../
