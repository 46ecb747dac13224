package workpool

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/workpool/workpool/internal/flow"
)

// A StreamOption configures [Map], [Then], their unordered forms, [ForEach] or [MapSlice]. One that has a bad
// value, or is for another type than the stream's, makes that fail before it runs anything.
type StreamOption struct {
	err     error
	window  int
	cost    typedFunc
	discard typedFunc
}

// A typedFunc is a function of one type of item, which is checked when the option meets its stream.
type typedFunc interface{ item() reflect.Type }

type (
	costFunc[T any]    func(T) int64
	discardFunc[R any] func(R)
)

func (costFunc[T]) item() reflect.Type    { return reflect.TypeFor[T]() }
func (discardFunc[R]) item() reflect.Type { return reflect.TypeFor[R]() }

// WithItemCost gives each item a cost, for [WithBudget] and [WithCostRate]. Costs are taken in the order of the
// input. A stream holds each until the last stage's loop has finished with that item or it is discarded, so the
// budget bounds the results too. [ForEach] and [MapSlice] hold it until the function returns.
//
// An item whose cost is negative, or could never be met, fails with an error that names it. A later stage with
// costs on the same budget is an error, since it would wait for what this one holds. So might a call in the loop's
// body: count what that needs in the item's cost.
//
// A later stage is one that is given this stream itself. Any other code, such as a filter, is its loop.
func WithItemCost[T any](cost func(T) int64) StreamOption {
	if cost == nil {
		return StreamOption{err: errNil("cost function")}
	}
	return StreamOption{cost: costFunc[T](cost)}
}

// WithDiscard calls discard once for each result that reaches neither the caller nor a later stage's function, as
// when the loop is left early or a [MapSlice] fails. It is for results that must be closed. A function that
// returns an error has no result. Code that stands between two stages is the caller of the first.
//
// The calls do not overlap, and have all ended when the loop or MapSlice does. A panic in one goes to the pool's
// error handler.
func WithDiscard[R any](discard func(R)) StreamOption {
	if discard == nil {
		return StreamOption{err: errNil("discard function")}
	}
	return StreamOption{discard: discardFunc[R](discard)}
}

// WithWindow lets at most n items be between the input and the end of the loop's body: queued, running, waiting
// for a retry, or done. A larger window lets the others go on for longer behind a slow item. The default is twice
// the pool's limit plus 16, or plus up to 512 while items are very quick; the loop may hold as many results again.
func WithWindow(n int) StreamOption {
	if n < 1 {
		return StreamOption{err: fmt.Errorf("workpool: window is %d, want at least 1", n)}
	}
	return StreamOption{window: n}
}

func applyStreamOptions[T, R any](stage *flow.Stage[T, R], opts []StreamOption) error {
	for i, o := range opts {
		cost, isCost := o.cost.(costFunc[T])
		discard, isDiscard := o.discard.(discardFunc[R])
		switch {
		case o.err != nil:
			return o.err
		case o.window > 0:
			stage.Window = o.window
		case isCost:
			stage.Cost = cost
		case o.cost != nil:
			return fmt.Errorf("workpool: WithItemCost is for %v, and the items are %v", o.cost.item(), reflect.TypeFor[T]())
		case o.discard != nil && stage.Delivery == flow.VerdictOnly:
			return errors.New("workpool: WithDiscard does not apply to ForEach, which has no results")
		case isDiscard:
			stage.Discard = discard
		case o.discard != nil:
			return fmt.Errorf("workpool: WithDiscard is for %v, and the results are %v", o.discard.item(), reflect.TypeFor[R]())
		default:
			return fmt.Errorf("workpool: option %d is the zero StreamOption", i)
		}
	}
	return nil
}
