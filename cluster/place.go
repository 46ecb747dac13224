package cluster

import (
	"context"
	"sync/atomic"
)

// A place is the context of a call under a Limit.
type place struct {
	context.Context
	limit  *Limit
	cancel context.CancelCauseFunc

	// lease ends only if the lease is lost. The call's own context cannot tell nested calls of
	// that, since it may have ended for another reason first.
	lease context.Context
	left  atomic.Bool // the call has returned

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
		var lose context.CancelCauseFunc
		p.lease, lose = context.WithCancelCause(context.Background())
		p.release, err = l.line.join(wait, func(cause error) {
			lose(cause)
			p.cancel(cause)
		})
	}
	if err != nil {
		p.cancel(nil)
		return nil, l.wrap(err)
	}
	return p, nil
}

// borrow waits for the place of the nearest call that parent comes from, and that has not
// returned. One whose context has ended still has its place, and may be waiting for this call.
func (p *place) borrow(wait, parent context.Context) (bool, error) {
	lender, ok := parent.Value(placeKey{p.limit}).(*place)
	switch {
	case !ok:
		return false, nil
	case lender.left.Load():
		return p.borrow(wait, lender.Context)
	}
	select {
	case <-wait.Done():
		return false, wait.Err()
	case _, open := <-lender.free:
		if !open {
			return p.borrow(wait, lender.Context)
		}
	}
	p.lease = lender.lease
	if p.lease.Err() != nil {
		lender.free <- struct{}{}
		return false, ErrLeaseLost
	}
	// The parent may have the lender's values and not its end.
	stop := context.AfterFunc(p.lease, func() { p.cancel(ErrLeaseLost) })
	p.release = func() {
		stop()
		lender.free <- struct{}{}
	}
	return true, nil
}

// leave ends the call, and gives up the place once no nested call has it.
func (p *place) leave() {
	p.left.Store(true)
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
