// Package api_test holds each released package, and the command, to its record.
//
// It reads the code through other processes, which go test's cache cannot follow. Run
// it with -count=1.
package api_test

import (
	"flag"
	"fmt"
	"go/types"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"
)

var record = flag.Bool("record", false, "add what is new to the record; nothing is ever taken out")

const root = "github.com/workpool/workpool"

// records names the file of each released package.
var records = map[string]string{
	root:                       "workpool.txt",
	root + "/cluster":          "cluster.txt",
	root + "/cluster/embedded": "embedded.txt",
	root + "/metrics/otel":     "otel.txt",
	root + "/metrics/prom":     "prom.txt",
	root + "/poolgrpc":         "poolgrpc.txt",
	root + "/pooldebug":        "pooldebug.txt",
	root + "/poolhttp":         "poolhttp.txt",
	root + "/sweep":            "sweep.txt",
}

// unpublished is the module of the workspace that is never tagged.
const unpublished = root + "/cluster/dev"

func TestEveryImportablePackageHasARecord(t *testing.T) {
	for _, pkg := range load(t, packages.NeedFiles|packages.NeedModule, "work") {
		importable := pkg.Name != "main" && len(pkg.GoFiles) > 0 && !strings.Contains(pkg.PkgPath+"/", "/internal/")
		if importable && pkg.Module.Path != unpublished && records[pkg.PkgPath] == "" {
			t.Errorf("%s has no record; move it under internal, or add it to records and run make api", pkg.PkgPath)
		}
	}
}

func TestPackagesMatchTheirRecords(t *testing.T) {
	for path, file := range records {
		t.Run(file, func(t *testing.T) {
			compare(t, file, features(load(t, packages.NeedTypes, path)[0].Types))
		})
	}
}

// load returns the packages that match pattern, of which there is at least one.
func load(t *testing.T, mode packages.LoadMode, pattern string) []*packages.Package {
	t.Helper()
	pkgs, err := packages.Load(&packages.Config{Mode: packages.NeedName | mode}, pattern)
	if err != nil || packages.PrintErrors(pkgs) > 0 || len(pkgs) == 0 {
		t.Fatalf("cannot load %s: %v", pattern, err)
	}
	return pkgs
}

// compare fails if a line of file is not among those that hold now. With -record it
// adds the new ones, and otherwise it fails for those too.
func compare(t *testing.T, file string, now []string) {
	t.Helper()
	now = slices.Compact(slices.Sorted(slices.Values(now)))
	text, err := os.ReadFile(file)
	if err != nil && !*record {
		t.Fatal(err)
	}
	recorded := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	gone, added := missingFrom(now, recorded), missingFrom(recorded, now)
	for _, line := range gone {
		t.Errorf("%s: incompatible change; this is gone or altered: %s", file, line)
	}
	if !*record {
		for _, line := range added {
			t.Errorf("%s: not recorded; if it is meant to be kept for good, run make api: %s", file, line)
		}
	} else if len(gone) == 0 {
		if err := os.WriteFile(file, []byte(strings.Join(now, "\n")+"\n"), 0o600); err != nil {
			t.Error(err)
		}
	}
}

func missingFrom(set, lines []string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(set, line) })
}

// features returns a line for each thing in pkg that a program can depend on.
func features(pkg *types.Package) (lines []string) {
	str := func(t types.Type) string { return types.TypeString(t, types.RelativeTo(pkg)) }
	add := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	for _, name := range pkg.Scope().Names() {
		obj := pkg.Scope().Lookup(name)
		if !obj.Exported() {
			continue
		}
		switch obj := obj.(type) {
		case *types.Const:
			add("const %s %s", name, str(obj.Type()))
		case *types.Var:
			add("var %s %s", name, str(obj.Type()))
		case *types.Func:
			add("func %s%s", name, signature(obj.Signature(), str))
		case *types.TypeName:
			named, ok := obj.Type().(*types.Named)
			if !ok {
				add("type %s = %s", name, str(types.Unalias(obj.Type())))
				continue
			}
			if s, ok := named.Underlying().(*types.Struct); ok {
				add("type %s struct", str(named))
				for f := range s.Fields() {
					if f.Exported() {
						add("field %s.%s %s", name, f.Name(), str(f.Type()))
					}
				}
			} else { // an interface is one line, since a new method breaks its implementations
				add("type %s %s", str(named), str(named.Underlying()))
			}
			for m := range named.Methods() {
				if m.Exported() {
					add("method (%s) %s%s", str(m.Signature().Recv().Type()), m.Name(), signature(m.Signature(), str))
				}
			}
			for sel := range types.NewMethodSet(types.NewPointer(named)).Methods() {
				if m := sel.Obj().(*types.Func); m.Exported() && len(sel.Index()) > 1 {
					add("promoted method %s.%s%s", name, m.Name(), signature(m.Signature(), str))
				}
			}
		}
	}
	return lines
}

// signature leaves out the names of parameters, which may change.
func signature(sig *types.Signature, str func(types.Type) string) string {
	list := func(vars *types.Tuple, variadic bool) string {
		var parts []string
		for v := range vars.Variables() {
			parts = append(parts, str(v.Type()))
		}
		if last := len(parts) - 1; variadic {
			parts[last] = "..." + strings.TrimPrefix(parts[last], "[]")
		}
		return "(" + strings.Join(parts, ", ") + ")"
	}
	var params []string
	for p := range sig.TypeParams().TypeParams() {
		params = append(params, str(p)+" "+str(p.Constraint()))
	}
	s := list(sig.Params(), sig.Variadic()) + " " + list(sig.Results(), false)
	if len(params) > 0 {
		s = "[" + strings.Join(params, ", ") + "]" + s
	}
	return strings.TrimSuffix(s, " ()")
}
