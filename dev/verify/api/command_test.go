package api_test

import (
	"fmt"
	"go/types"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"
)

const command = root + "/cmd/workpool"

// enumerations are the fields of the command's output that hold one of a type's constants.
var enumerations = []struct{ field, typeName string }{
	{"sweep --json .answer.kind", "Kind"},
	{"sweep --json .climb_end?", "ClimbEnd"},
	{"sweep --log .phase", "Phase"},
	{"sweep --json .holds?[].verdict?", "Verdict"},
}

// The command's own tests pin its exit statuses and its arguments.
func TestTheCommandMatchesItsRecord(t *testing.T) {
	lines := surface(t)
	pkg := load(t, packages.NeedTypes, root+"/sweep")[0].Types
	for _, e := range enumerations {
		for _, name := range pkg.Scope().Names() {
			if c, ok := pkg.Scope().Lookup(name).(*types.Const); ok && c.Type().String() == pkg.Path()+"."+e.typeName {
				lines = append(lines, fmt.Sprintf("output %s may be %s", e.field, c.Val()))
			}
		}
	}
	compare(t, "command.txt", lines)
}

// surface returns what the command's TestSurface finds. That test is in the command's
// module, where it can reach the internal packages.
func surface(t *testing.T) (lines []string) {
	t.Helper()
	test := exec.CommandContext(t.Context(), "go", "test", "-v", "-run=^TestSurface$", command)
	out, err := test.CombinedOutput()
	var rest strings.Builder
	for line := range strings.Lines(string(out)) {
		if _, feature, ok := strings.Cut(line, " TestSurface surface "); ok {
			lines = append(lines, strings.TrimSpace(feature))
		} else {
			rest.WriteString(line)
		}
	}
	if err != nil {
		t.Fatalf("%v\n%s", err, &rest)
	}
	return lines
}
