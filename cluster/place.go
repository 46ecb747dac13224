package cluster

import (
	"context"
	"errors"
)

// A place is the context of a call under a Limit.
type place struct {
	context.Context
	limit  *Limit
	cancel context.CancelCauseFunc

	free    chan struct{} // has a value unless a nested call has the place; closed when the call ends
	release func()
}

type placeKey struct{ limit *Limit }

func (p *place) Value(key any) any {
	if key == (placeKey{p.limit}) {
		return p
	}
	return p.Context.Value(key)
}

// take waits for a place until wait ends. The place's context derives from parent.
func (l *Limit) take(wait, parent context.Context) (*place, error) {
	if err := wait.Err(); err != nil {
		return nil, l.wrap(err)
	}
	p := &place{limit: l, free: make(chan struct{}, 1)}
	p.Context, p.cancel = context.WithCancelCause(parent)
	p.free <- struct{}{}

	borrowed, err := p.borrow(wait, parent)
	if !borrowed && err == nil {
		p.release, err = l.line.join(wait, p.cancel)
	}
	if err != nil {
		p.cancel(nil)
		return nil, l.wrap(err)
	}
	return p, nil
}

// borrow waits for the place of the call that parent comes from, unless that has ended.
func (p *place) borrow(wait, parent context.Context) (bool, error) {
	lender, ok := parent.Value(placeKey{p.limit}).(*place)
	if !ok || lender.Err() != nil {
		return false, nil
	}
	select {
	case <-wait.Done():
		return false, wait.Err()
	case _, open := <-lender.free:
		if !open {
			return false, nil
		}
	}
	// The parent may have the lender's values and not its end.
	stop := context.AfterFunc(lender, func() {
		if cause := context.Cause(lender); errors.Is(cause, ErrLeaseLost) {
			p.cancel(cause)
		}
	})
	p.release = func() {
		stop()
		lender.free <- struct{}{}
	}
	return true, nil
}

// leave ends the call, and gives up the place once no nested call has it.
func (p *place) leave() {
	select {
	case <-p.free:
		p.giveUp()
	default:
		go func() {
			<-p.free
			p.giveUp()
		}()
	}
	p.cancel(nil)
}

func (p *place) giveUp() {
	close(p.free)
	p.release()
}
