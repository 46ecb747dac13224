package main

import (
	"slices"
	"strings"
)

// comparisons returns a pair for each speed that the tables of the performance page show.
func comparisons() []pair {
	var pairs []pair
	for _, p := range servicePairs {
		for _, callers := range callerCounts {
			pairs = append(pairs, pair{p.title, callersName(p.row, callers), p.peerTitle, p.peer})
		}
	}
	for _, r := range allRows() {
		if r.headline != "" {
			pairs = append(pairs,
				pair{r.headline, r.name, "Channel pool", theChannel},
				pair{r.headline, r.name, "Best library", bestLibrary},
				pair{r.headline, r.name, "`go`", theGo})
		}
	}
	for _, task := range shardedTasks {
		for _, submitters := range shardedSubmitters {
			pairs = append(pairs, pair{task.title, shardedName(task.name, submitters), "Sharded pool", named(sharded)})
		}
	}
	return append(pairs, resultPairs...)
}

// A loss is work on which workpool is more than 10% behind a peer.
type loss struct {
	pair
	ours, theirs score
}

func (l loss) speed() float64 { return l.theirs.time / l.ours.time }

// worstLosses has one loss for each work and peer, however many rows they share.
func worstLosses(f *source) []loss {
	var losses []loss
	for _, p := range comparisons() {
		ours, theirs := f.both(p.row, p.peer)
		if !loses(ours, theirs) {
			continue
		}
		l := loss{p, ours, theirs}
		i := slices.IndexFunc(losses, func(old loss) bool { return old.title == l.title && old.peerTitle == l.peerTitle })
		if i < 0 {
			losses = append(losses, l)
		} else if l.speed() < losses[i].speed() {
			losses[i] = l
		}
	}
	return losses
}

// lossesTable lists every loss on the performance page by its peer, so that the README can hide none.
func lossesTable(f *source) block {
	var peers []string
	behind := map[string][]string{}
	for _, l := range worstLosses(f) {
		if behind[l.peerTitle] == nil {
			peers = append(peers, l.peerTitle)
		}
		behind[l.peerTitle] = append(behind[l.peerTitle], l.title+" "+speed(l.ours, l.theirs))
	}
	t := table{header: []string{"Peer", "Where workpool is behind, at worst"}, align: "ll"}
	for _, peer := range peers {
		t.add(peer, strings.Join(behind[peer], "; "))
	}
	return t
}
