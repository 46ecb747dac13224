package workpool_test

import (
	"context"
	"runtime/pprof"
	"strings"
	"testing"

	"github.com/workpool/workpool"
)

// ownLabels returns the pprof labels of the goroutine that calls it, as a profile has them.
func ownLabels() string {
	var profile strings.Builder
	must(0, pprof.Lookup("goroutine").WriteTo(&profile, 1))
	for record := range strings.SplitSeq(profile.String(), "\n\n") {
		if strings.Contains(record, ".ownLabels+") {
			_, rest, _ := strings.Cut(record, "# labels: ")
			labels, _, _ := strings.Cut(rest, "\n")
			return labels
		}
	}
	panic("this goroutine is not in the profile")
}

// relabel leaves labels on its goroutine: pprof.Do ends by setting those of its context.
func relabel() {
	pprof.Do(pprof.WithLabels(bg, pprof.Labels("left", "over")), pprof.Labels("step", "one"), func(context.Context) {})
}

func TestTaskHasItsPoolsAndItsSubmittersLabels(t *testing.T) {
	for name, run := range runners {
		bubble(t, name, func(t *testing.T) {
			p := newPool(t, 1, workpool.WithName("p"))
			check := func(ctx context.Context, want string) {
				ok(t, run(ctx, p, job(func() {
					equal(t, "labels", ownLabels(), want)
					relabel()
				})))
			}
			for _, user := range []string{"ann", "bob"} {
				pprof.Do(bg, pprof.Labels("user", user), func(ctx context.Context) {
					check(ctx, `{"user":"`+user+`", "workpool":"p"}`)
				})
			}
			check(bg, `{"workpool":"p"}`)
		})
	}
}

func TestPlainTaskHasNoLabelsOfTheOneBefore(t *testing.T) {
	for name, want := range map[string]string{"": "", "p": `{"workpool":"p"}`} {
		bubble(t, "name="+name, func(t *testing.T) {
			p := newPool(t, 1, workpool.WithName(name))
			var got journal[string]
			g := block(t, p, 1)
			ok(t, p.Submit(bg, relabel))
			ok(t, p.Submit(bg, func() { got.add(ownLabels()) }))
			g.open()
			ok(t, p.Wait(bg))
			equal(t, "labels", got.only(t), want)
		})
	}
}
