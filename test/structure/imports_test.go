// Package structure holds the rules of construction that the compiler cannot.
package structure

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"
)

const module = "github.com/npuguard/npuguard/"

// tree is the parsed source of a module, without tests, by folder.
type tree map[string][]*ast.File

func parse(t *testing.T, root fs.FS) tree {
	t.Helper()
	source := tree{}
	err := fs.WalkDir(root, ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return err
		}
		text, err := fs.ReadFile(root, name)
		if err != nil {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, text, parser.SkipObjectResolution)
		source[path.Dir(name)] = append(source[path.Dir(name)], file)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return source
}

// reach returns the folder and all of the module's folders that it imports, however indirectly.
func (source tree) reach(folder string) []string {
	reached := []string{folder}
	for i := 0; i < len(reached); i++ {
		for _, imported := range source.imports(reached[i]) {
			if next, ours := strings.CutPrefix(imported, module); ours && !slices.Contains(reached, next) {
				reached = append(reached, next)
			}
		}
	}
	return reached
}

func (source tree) imports(folder string) (paths []string) {
	for _, file := range source[folder] {
		for _, spec := range file.Imports {
			imported, _ := strconv.Unquote(spec.Path.Value)
			paths = append(paths, imported)
		}
	}
	return paths
}

func serviceOf(folder string) string {
	rest, ok := strings.CutPrefix(folder, "services/")
	if !ok {
		return ""
	}
	name, _, _ := strings.Cut(rest, "/")
	return name
}

// impurities lists the ways in which a folder could do I/O, read a clock or start a goroutine.
func (source tree) impurities(folder string) (found []string) {
	if strings.HasPrefix(folder, "proto/") {
		return nil // generated code has locks of its own
	}
	pure := strings.Fields(`bytes cmp crypto/sha256 encoding/binary encoding/hex errors fmt iter maps math regexp slices sort
		strconv strings time unicode unicode/utf8 google.golang.org/protobuf/proto`)
	for _, imported := range source.imports(folder) {
		if !strings.HasPrefix(imported, module) && !slices.Contains(pure, imported) {
			found = append(found, "imports "+imported)
		}
	}
	impure := strings.Fields(`time.Now time.Since time.Until time.Sleep time.After time.AfterFunc time.Tick time.NewTimer
		time.NewTicker fmt.Print fmt.Printf fmt.Println`)
	for _, file := range source[folder] {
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
	}
	return found
}

func (source tree) violations() (found []string) {
	for folder := range source {
		service := serviceOf(folder)
		if service == "" {
			continue
		}
		for _, reached := range source.reach(folder) {
			if other := serviceOf(reached); other != "" && other != service {
				found = append(found, folder+" reaches "+reached)
			}
			if path.Base(folder) == "core" {
				for _, impurity := range source.impurities(reached) {
					found = append(found, folder+": "+reached+" "+impurity)
				}
			}
		}
	}
	slices.Sort(found)
	return found
}

func TestServicesStandAloneAndCoresArePure(t *testing.T) {
	source := parse(t, os.DirFS("../.."))
	for _, service := range []string{"detector", "upgrader", "resetter", "hookrunner", "allocator"} {
		if len(source["services/"+service+"/core"]) == 0 {
			t.Errorf("the %s has no core to be checked", service)
		}
	}
	for _, violation := range source.violations() {
		t.Error(violation)
	}
}

func TestViolationsAreFound(t *testing.T) {
	file := func(text string) *fstest.MapFile { return &fstest.MapFile{Data: []byte("package p\n" + text)} }
	got := parse(t, fstest.MapFS{
		"services/a/a.go":      file(`import _ "` + module + `internal/go-between"`),
		"services/b/core/c.go": file(`import ("time"; _ "` + module + `internal/disk"); func f() { go f(); time.Now() }`),

		"internal/go-between/g.go": file(`import _ "` + module + `services/b"`),
		"internal/disk/d.go":       file(`import _ "os"`),
	}).violations()
	want := []string{
		"services/a reaches services/b",
		"services/b/core: internal/disk imports os",
		"services/b/core: services/b/core starts a goroutine",
		"services/b/core: services/b/core uses time.Now",
	}
	if !slices.Equal(got, want) {
		t.Errorf("found %q", got)
	}
}
