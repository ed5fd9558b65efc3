package structure

import (
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"
)

// typed loads the checkout's packages with their types, and without their tests.
func typed(t *testing.T) []*packages.Package {
	t.Helper()
	return typedIn(t, "./...")
}

func typedIn(t *testing.T, pattern string) []*packages.Package {
	t.Helper()
	mode := packages.NeedName | packages.NeedSyntax | packages.NeedTypes | packages.NeedTypesInfo
	all, err := packages.Load(&packages.Config{Mode: mode, Dir: "../.."}, pattern)
	if err != nil || len(all) == 0 || packages.PrintErrors(all) > 0 {
		t.Fatalf("cannot load the packages: %v", err)
	}
	return all
}

// The allocator's fence, above all, must hold beside a resetter of any version.
func TestOnlyTheResetterReadsItsMemory(t *testing.T) {
	readers := map[string]bool{}
	for _, pkg := range typed(t) {
		for _, selection := range pkg.TypesInfo.Selections {
			if strings.Contains(selection.Recv().String(), ".ResetterMemory") {
				readers[strings.TrimPrefix(pkg.PkgPath, "github.com/npuguard/npuguard/")] = true
			}
		}
	}
	if len(readers) != 2 || !readers["proto/npuguard/v1"] || !readers["services/resetter/core"] {
		t.Errorf("it is read in %v", readers)
	}
}
