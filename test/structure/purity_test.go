// Package structure holds the rules of construction that neither the compiler nor a linter can.
package structure

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path"
	"slices"
	"strings"
	"testing"
)

// impurities lists where a file reads a clock, prints or starts a goroutine. depguard keeps all other I/O out of its imports.
func impurities(t *testing.T, text string) (found []string) {
	t.Helper()
	file, err := parser.ParseFile(token.NewFileSet(), "", text, parser.SkipObjectResolution)
	if err != nil {
		t.Fatal(err)
	}
	impure := strings.Fields(`time.Now time.Since time.Until time.Sleep time.After time.AfterFunc time.Tick time.NewTimer
		time.NewTicker metav1.Now metav1.NowMicro fmt.Print fmt.Printf fmt.Println`)
	for node := range ast.Preorder(file) {
		if _, ok := node.(*ast.GoStmt); ok {
			found = append(found, "starts a goroutine")
		}
		if selector, ok := node.(*ast.SelectorExpr); ok {
			if pkg, ok := selector.X.(*ast.Ident); ok && slices.Contains(impure, pkg.Name+"."+selector.Sel.Name) {
				found = append(found, "uses "+pkg.Name+"."+selector.Sel.Name)
			}
		}
	}
	return found
}

func TestCoresAndModelArePure(t *testing.T) {
	checked := map[string]bool{}
	for name, text := range files(t, ".go") {
		folder := path.Dir(name)
		if strings.HasSuffix(name, "_test.go") || (path.Base(folder) != "core" && !strings.HasPrefix(folder, "internal/model/")) {
			continue
		}
		checked[folder] = true
		for _, impurity := range impurities(t, text) {
			t.Errorf("%s %s", name, impurity)
		}
	}
	for _, service := range []string{"detector", "upgrader", "resetter", "hookrunner", "allocator", "cmwriter"} {
		if !checked["services/"+service+"/core"] {
			t.Errorf("the %s has no core to be checked", service)
		}
	}
}

func TestImpuritiesAreFound(t *testing.T) {
	got := impurities(t, `package p; import "time"; func f() { go f(); time.Now().Add(time.Second) }`)
	if want := []string{"starts a goroutine", "uses time.Now"}; !slices.Equal(got, want) {
		t.Errorf("found %q", got)
	}
}
