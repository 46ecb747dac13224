package main

import (
	"strings"
	"testing"
)

func TestEveryEditStillFitsTheSource(t *testing.T) {
	t.Chdir("..")
	for _, b := range bugs {
		o := overlay{}
		if err := o.edit(b.file, b.right, b.wrong); err != nil {
			t.Errorf("%s: %v", b.name, err)
		}
	}
	o := overlay{}
	if err := o.step(); err != nil {
		t.Error(err)
	}
	if !strings.Contains(o[inEngine+"engine.go"], "stepper/atomic") {
		t.Error("the engine is not under the stepper")
	}
	if (overlay{}).edit("engine.go", "no such text", "") == nil {
		t.Error("a stale edit was accepted")
	}
}
