package structure

import (
	"fmt"
	"go/ast"
	"go/constant"
	"go/types"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"

	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/catalogue"
)

const wordsPackage = "github.com/npuguard/npuguard/internal/model/words"

// messages says where each is used.
type messages map[words.Msg]string

// addGo takes every constant of the type Msg, and every value of an enum that is given to Lang.Enum.
func (found messages) addGo(t *testing.T, pkg *packages.Package, saved string) {
	t.Helper()
	info := pkg.TypesInfo
	for expr, typed := range info.Types {
		place := pkg.Fset.Position(expr.Pos()).String()
		isMsg := typed.Type != nil && typed.Type.String() == wordsPackage+".Msg"
		if isMsg && typed.Value != nil && constant.StringVal(typed.Value) != "" {
			found[words.Msg(constant.StringVal(typed.Value))] = place
			if strings.Contains(pkg.PkgPath, "/services/") { // which have no reader
				checkSaved(t, saved, words.Msg(constant.StringVal(typed.Value)), place)
			}
		}
		call, isCall := expr.(*ast.CallExpr)
		if !isCall {
			continue
		}
		if isMsg && typed.Value == nil && info.Types[call.Fun].IsType() && path.Base(pkg.PkgPath) != "catalogue" && !strings.Contains(place, "words/lang.go") {
			t.Errorf("%s: a message is made of a variable", place)
		}
		selector, _ := call.Fun.(*ast.SelectorExpr)
		if selector == nil {
			continue
		}
		method, _ := info.Uses[selector.Sel].(*types.Func)
		switch name := fullName(method); {
		case name == "("+wordsPackage+".Lang).Enum":
			found.addEnum(t, info.TypeOf(call.Args[0]), place)
		case name == wordsPackage+".Save" && info.Types[call.Args[0]].Value != nil:
			checkSaved(t, saved, words.Msg(constant.StringVal(info.Types[call.Args[0]].Value)), place)
			checkArguments(t, info, call, 1, place)
		case method != nil && !call.Ellipsis.IsValid() && method.Signature().Variadic():
			checkArguments(t, info, call, method.Signature().Params().Len()-1, place)
		}
	}
}

// checkSaved wants what a service saves in the one file that Lang.Saved goes by.
func checkSaved(t *testing.T, saved string, message words.Msg, place string) {
	t.Helper()
	if !strings.Contains(saved, fmt.Sprintf("\nmsgid %q\n", message)) {
		t.Errorf("%s: a service saves %q, so it belongs in saved.po", place, message)
	}
}

func fullName(f *types.Func) string {
	if f == nil {
		return ""
	}
	return f.FullName()
}

func (found messages) addEnum(t *testing.T, enum types.Type, place string) {
	t.Helper()
	named, _ := types.Unalias(enum).(*types.Named)
	if named == nil || !isEnum(named) {
		t.Errorf("%s: %s is no protobuf enum", place, enum)
		return
	}
	scope := named.Obj().Pkg().Scope()
	for _, name := range scope.Names() {
		if value, ok := scope.Lookup(name).(*types.Const); ok && types.Identical(value.Type(), named) {
			found[words.Msg(regexp.MustCompile(`[A-Z][A-Z0-9_]+$`).FindString(name[strings.Index(name, "_"):]))] = place
		}
	}
}

// checkArguments does for a Msg what vet does for a string: the format stands before the variadic arguments, and uses them all.
func checkArguments(t *testing.T, info *types.Info, call *ast.CallExpr, fixed int, place string) {
	t.Helper()
	if fixed == 0 {
		return
	}
	format := info.Types[call.Args[fixed-1]]
	if format.Value == nil || format.Type.String() != wordsPackage+".Msg" {
		return
	}
	if used := verbs(constant.StringVal(format.Value)); len(used) != len(call.Args)-fixed {
		t.Errorf("%s: %s is given %d arguments", place, format.Value, len(call.Args)-fixed)
	}
}

// addScript takes the literal of each t("…") of a page, and the two of each tn(count, "…", "…").
func (found messages) addScript(t *testing.T, name, text string) {
	t.Helper()
	const literal = `("(?:[^"\\]|\\.)*")`
	for _, m := range regexp.MustCompile(`\bt\(\s*`+literal+`|\btn\([^"]*`+literal+`,\s*`+literal).FindAllStringSubmatch(text, -1) {
		for _, quoted := range slices.DeleteFunc(m[1:], func(s string) bool { return s == "" }) {
			message, err := strconv.Unquote(quoted)
			if err != nil {
				t.Errorf("%s: %s: %v", name, quoted, err)
			}
			found[words.Msg(message)] = name
		}
	}
}

// verbs returns the verb by which a format writes each argument.
func verbs(format string) map[int]string {
	used, next := map[int]string{}, 1
	for _, m := range regexp.MustCompile(`%[-+# 0-9.]*(?:\[(\d+)\])?([a-zA-Z%])`).FindAllStringSubmatch(format, -1) {
		if m[2] == "%" {
			continue
		}
		if index, err := strconv.Atoi(m[1]); err == nil {
			next = index
		}
		used[next] = m[2]
		next++
	}
	return used
}

func TestEveryMessageHasOneTranslationThatFitsIt(t *testing.T) {
	found, chinese := messages{}, catalogue.Chinese().Catalogue
	saved := files(t, ".po")["internal/view/catalogue/zh/saved.po"]
	for _, pkg := range typed(t) {
		found.addGo(t, pkg, saved)
	}
	for name, text := range files(t, ".js") {
		if strings.HasPrefix(name, "internal/view/page/static/") {
			found.addScript(t, name, text)
		}
	}
	for _, message := range slices.Sorted(maps.Keys(found)) {
		if text, has := chinese[message]; !has {
			t.Errorf("%s: no translation of %q", found[message], message)
		} else if !maps.Equal(verbs(string(message)), verbs(text)) {
			t.Errorf("%q has other arguments than %q", text, message)
		}
	}
	for message := range chinese {
		if found[message] == "" {
			t.Errorf("nothing says %q", message)
		}
	}
	var entries strings.Builder
	for _, text := range files(t, ".po") {
		entries.WriteString(text)
	}
	for message := range chinese {
		if times := strings.Count(entries.String(), fmt.Sprintf("\nmsgid %q\n", message)); times > 1 {
			t.Errorf("%q is translated %d times", message, times)
		}
	}
}
