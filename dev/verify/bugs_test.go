package main

import "testing"

func TestEveryBugStillFitsTheSource(t *testing.T) {
	t.Chdir("../..")
	for _, b := range bugs {
		o := overlay{}
		if err := o.edit(b.file, b.right, b.wrong); err != nil {
			t.Errorf("%s: %v", b.name, err)
		}
	}
	if (overlay{}).edit(inEngine+"engine.go", "no such text", "") == nil {
		t.Error("a stale edit was accepted")
	}
}
