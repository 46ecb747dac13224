module github.com/workpool/workpool/poolgrpc

go 1.26.0

require (
	github.com/workpool/workpool v0.0.0-20261231024927-31f2f2a594d3
	google.golang.org/genproto/googleapis/rpc v0.0.0-20260921155816-b14227669459
	google.golang.org/grpc v1.86.0
	google.golang.org/protobuf v1.36.12
)

require (
	golang.org/x/net v0.63.0 // indirect
	golang.org/x/sys v0.50.0 // indirect
	golang.org/x/text v0.44.0 // indirect
)

replace github.com/workpool/workpool => ../
