package structure

import (
	"go/ast"
	"go/constant"
	"go/types"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/npuguard/npuguard/internal/view/catalogue"
)

// englishOnly lists what in package explain serves only commands that have no --lang.
func englishOnly() []string {
	return []string{"Futile", "Applied", "maintaining", "resuming", "pausing", "Isolations", "ResetBegun", "ResetStep", "ResetEnded", "CheckStep", "CheckEnded"}
}

// This reaches the branches that no test's output does.
func TestExplainHasNoEnglishThatIsNotAMessage(t *testing.T) {
	word := regexp.MustCompile(`[A-Za-z]{2}`)
	noProse := regexp.MustCompile(`^((kubectl )?npuguard |why (%d|switches)$|release --| --all$|[A-Z_]+_$|DRA$)`) // commands, enums' prefixes, a name
	messages := 0
	for _, pkg := range typedIn(t, "./internal/view/explain") {
		for _, file := range pkg.Syntax {
			ast.Inspect(file, func(node ast.Node) bool {
				switch node := node.(type) {
				case *ast.FuncDecl:
					return !slices.Contains(englishOnly(), node.Name.Name)
				case *ast.ImportSpec, *ast.StructType:
					return false
				case *ast.BasicLit:
					literal := pkg.TypesInfo.Types[node]
					if literal.Value.Kind() != constant.String {
						break
					}
					if text := constant.StringVal(literal.Value); types.TypeString(literal.Type, nil) == wordsPackage+".Msg" {
						messages++
					} else if word.MatchString(text) && !noProse.MatchString(text) {
						t.Errorf("%s: %q would stay English", pkg.Fset.Position(node.Pos()), text)
					}
				}
				return true
			})
		}
	}
	if messages < 100 {
		t.Errorf("only %d messages were seen", messages)
	}
}

func TestATranslationStressesAsMuchAsItsMessage(t *testing.T) {
	braces := func(text string) string { return strings.Join(regexp.MustCompile(`[{}]`).FindAllString(text, -1), "") }
	for message, text := range catalogue.Chinese().Catalogue {
		if braces(string(message)) != braces(text) {
			t.Errorf("%q has other braces than %q", text, message)
		}
	}
}
