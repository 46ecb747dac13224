package engine

import (
	"github.com/workpool/workpool/internal/admit"
	"github.com/workpool/workpool/internal/tally"
	"github.com/workpool/workpool/internal/task"
)

// A task with a cost is a record, unless it is a call that starts at once. Package admit keeps the budgets. A
// toll is paid for one task at a time, when that could otherwise start, by a goroutine of its own.

// Costing returns a handle on the same pool, whose tasks have that cost.
func (p *Pool[T]) Costing(cost int64) Pool[T] {
	q := Pool[T]{engine: p.engine, state: p.state, cost: cost, target: p.target}
	if cost == 0 && p.node == p.engine.root {
		q.queue = &p.engine.queue
	}
	return q
}

// Cost returns the cost of the tasks of p.
func (p *Pool[T]) Cost() int64 { return p.cost }

// refundLocked gives back the cost that r has been charged with no record.
func (r *request[T]) refundLocked() {
	if r.charged {
		r.charged = false
		r.node.Spend(-r.cost.Amount)
	}
}

// billLocked begins to pay the toll that rec owes.
func (e *engine[T]) billLocked(rec *record[T]) {
	n, cost, mustRun := nodeOf[T](rec.Owes()), rec.Cost.Amount, rec.Kind == admit.Plain
	bill := n.pool.tariff.NewBill()
	rec.bill = bill
	n.SetPaying(true)
	go func() {
		err := bill.Pay(cost, mustRun)
		e.lock()
		defer e.unlock()
		if rec.bill == bill && err != nil {
			e.dropLocked(rec, task.Outcome{Err: err, Result: tally.Skipped, Alone: true})
		} else if rec.bill == bill {
			rec.Paid()
		}
		n.SetPaying(false)
	}()
}

// Change implements [task.Engine].
func (e *engine[T]) Change(k *admit.Keeper, released, parked int64) {
	e.lock()
	defer e.unlock()
	k.Change(released, parked)
}
