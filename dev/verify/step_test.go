package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"strings"
	"testing"
)

func TestEveryFunctionThatNeedsALockAssertsIt(t *testing.T) {
	t.Chdir("../..")
	o := overlay{}
	if err := o.step(); err != nil {
		t.Fatal(err)
	}
	for path, source := range o {
		file, err := parser.ParseFile(token.NewFileSet(), path, source, 0)
		if err != nil {
			t.Fatal(err)
		}
		want := "AssertLocked()"
		if strings.HasPrefix(path, inEngine) {
			want = "AssertEngineLocked()"
		}
		for _, decl := range file.Decls {
			f, ok := decl.(*ast.FuncDecl)
			if ok && strings.HasSuffix(f.Name.Name, "Locked") && !strings.Contains(source[f.Body.Pos():f.Body.End()-1], want) {
				t.Errorf("%s: %s does not call %s", path, f.Name, want)
			}
		}
	}
}
