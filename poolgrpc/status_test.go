package poolgrpc

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/workpool/workpool"
)

func TestEachCodeIsMarkedForWhatItSaysOfLoad(t *testing.T) {
	for want, group := range map[string][]codes.Code{
		"success":      {codes.OK},
		"throttled 0s": {codes.ResourceExhausted},
		"failure":      {codes.Unavailable, codes.DeadlineExceeded, codes.Aborted, codes.Internal, codes.Unknown},
		"permanent": {
			codes.Canceled, codes.InvalidArgument, codes.NotFound, codes.AlreadyExists, codes.PermissionDenied,
			codes.FailedPrecondition, codes.OutOfRange, codes.Unimplemented, codes.DataLoss, codes.Unauthenticated,
		},
	} {
		for _, code := range group {
			if got := Classify(status.Error(code, "text")); kindOf(got) != want || status.Code(got) != code {
				t.Errorf("%v is %s, with %v; want %s", code, kindOf(got), status.Code(got), want)
			}
		}
	}
}

func TestDelaysAndMarksAreRead(t *testing.T) {
	delayed := func(code codes.Code) error {
		s, err := status.New(code, "text").WithDetails(new(errdetails.Help), &errdetails.RetryInfo{RetryDelay: durationpb.New(3 * time.Second)})
		must(t, err)
		return s.Err()
	}
	exhausted := status.Error(codes.ResourceExhausted, "text")
	for _, c := range []struct {
		err            error
		pushback, want string
	}{
		{delayed(codes.ResourceExhausted), "", "throttled 3s"},
		{fmt.Errorf("wrapped: %w", delayed(codes.Unavailable)), "", "throttled 3s"},
		{delayed(codes.NotFound), "250", "permanent"},
		{delayed(codes.ResourceExhausted), "250", "throttled 250ms"},
		{exhausted, "-1", "throttled 0s"},
		{exhausted, "soon", "throttled 0s"},
		{exhausted, "9223372036854775807", "throttled 2562047h47m16.854s"},
		{errors.New("no status"), "", "failure"},
		{workpool.Permanent(exhausted), "", "permanent"},
		{workpool.Throttled(status.Error(codes.NotFound, "text"), time.Second), "", "throttled 1s"},
	} {
		if got := kindOf(classify(c.err, metadata.Pairs(pushbackKey, c.pushback))); got != c.want {
			t.Errorf("%v with pushback %q is %s, want %s", c.err, c.pushback, got, c.want)
		}
	}
}
