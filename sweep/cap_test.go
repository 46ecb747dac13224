package sweep_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/workpool/workpool/sweep"
)

func TestACapIsNamedAfterFewRefusals(t *testing.T) {
	for _, n := range []int{7, 9} {
		synctest.Test(t, func(t *testing.T) {
			var refusals atomic.Int64
			backend := capped(n, newDice(n).around(2*service))
			a := mustRun(t, func(ctx context.Context) error {
				err := backend(ctx)
				if err != nil {
					refusals.Add(1)
				}
				return err
			}, twoRounds, sweep.WithTuneTime(8*time.Second)).Answer
			if a.Workers != n || a.Cap != n || a.Quota != 0 || !strings.Contains(a.Sentence, fmt.Sprint("a cap of ", n)) || refusals.Load() >= 5000 {
				t.Errorf("cap %d: got %q after %d refusals", n, a.Sentence, refusals.Load())
			}
		})
	}
}

func TestACapIsNamedUnderSteadyArrivals(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := mustRun(t, capped(7, newDice(1).around(5*service)), twoRounds, sweep.WithRate(300)).Answer
		if a.Cap != 7 || a.Quota != 0 {
			t.Errorf("got %q", a.Sentence)
		}
	})
}

func TestAQuotaWithASmallBurstIsNoCap(t *testing.T) {
	for _, burst := range []float64{5, 20} {
		synctest.Test(t, func(t *testing.T) {
			a := mustRun(t, newBucket(50, burst).refusing(errThrottled, slots(100, newDice(1).around(20*service))), twoRounds).Answer
			if a.Cap != 0 {
				t.Errorf("burst %v: got %q", burst, a.Sentence)
			}
		})
	}
}
