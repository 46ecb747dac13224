package admit_test

import (
	"strings"
	"testing"
	"time"

	"github.com/workpool/workpool/internal/admit"
	"github.com/workpool/workpool/internal/offer"
)

func (p *pool) newTenant() *admit.Node {
	return child(&p.root, admit.Config{Limit: 4, Key: true, Fair: true})
}

// runTimed runs so many tasks one at a time, and returns their names. One called L takes ten seconds, and
// any other one.
func (p *pool) runTimed(tasks int) (names string) {
	p.t.Helper()
	for range tasks {
		t := p.start()
		names += nameOf(t)
		if nameOf(t) == "L" {
			p.tree.Now += 9 * time.Second
		}
		p.tree.Now += time.Second
		finish(t)
	}
	return names
}

func TestTheTenantWithTheFewestRunningGoesNext(t *testing.T) {
	p := newPool(t, 4, 10)
	accept(p.newTenant(), "aaaa")
	accept(p.newTenant(), "bbbb")
	equal(t, "started", p.startAll(), "abab")
}

func TestTenantsShareTimeRatherThanStarts(t *testing.T) {
	p := newPool(t, 1, 100)
	accept(p.newTenant(), "LLL")
	accept(p.newTenant(), strings.Repeat("s", 30))
	round := "L" + strings.Repeat("s", 10)
	equal(t, "order", p.runTimed(22), round+round)
}

func TestIdlenessEarnsNoCredit(t *testing.T) {
	p := newPool(t, 1, 100)
	busy, idle := p.newTenant(), p.newTenant()
	accept(busy, strings.Repeat("b", 40))
	p.runTimed(20)
	accept(idle, strings.Repeat("i", 20))
	if names := p.runTimed(10); strings.Count(names, "b") < 4 {
		t.Errorf("order = %s, want about half for each", names)
	}
}

func TestEverNewTenantsDoNotStarveAnOldOne(t *testing.T) {
	p := newPool(t, 1, 100)
	accept(p.newTenant(), "LL")
	p.runTimed(1)
	for range 100 {
		accept(p.newTenant(), "n")
		if p.runTimed(1) == "L" {
			return
		}
	}
	t.Error("the old tenant has had no turn")
}

func TestAKeyThatComesBackStillOwesItsTime(t *testing.T) {
	const hash = 7
	p := newPool(t, 1, 100)
	var debts offer.Debts
	first := p.newTenant()
	accept(first, "L")
	accept(p.newTenant(), "sss")
	p.runTimed(1)
	first.Lane().KeepDebt(&debts, hash)
	again := p.newTenant()
	again.Lane().RestoreDebt(&debts, hash)
	accept(again, "L")
	equal(t, "order", p.runTimed(4), "sssL")
}
