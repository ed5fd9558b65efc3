package page

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/npuguard/npuguard/internal/testkit/bustest"
)

var update = flag.Bool("update", false, "rewrite types.d.ts") //nolint:gochecknoglobals // a test's flag

// The type checker then holds the page's code to these, down to the spelling of each state and cause.
func TestTypesAreThoseOfTheServer(t *testing.T) {
	d := declarations{t, map[string]map[string]string{}}
	for _, answer := range []any{look{}, timeline{}, story{}, overview{}} {
		d.name(reflect.TypeOf(answer))
	}
	want := "// Generated from the server's types by: go test ./internal/view/page -run Types -update\n// Times are RFC 3339.\n"
	for _, space := range slices.Sorted(maps.Keys(d.spaces)) {
		want += "\ndeclare namespace " + space + " {\n"
		for _, name := range slices.Sorted(maps.Keys(d.spaces[space])) {
			want += d.spaces[space][name]
		}
		want += "}\n"
	}
	if *update {
		bustest.Must(t, os.WriteFile("types.d.ts", []byte(want), 0o644))
	}
	got, err := os.ReadFile("types.d.ts")
	bustest.Must(t, err)
	if diff := cmp.Diff(want, string(got)); diff != "" {
		t.Errorf("types.d.ts is out of date; run this test with -update:\n%s", diff)
	}
}

// declarations are TypeScript's, by Go package and name.
type declarations struct {
	t      *testing.T
	spaces map[string]map[string]string
}

// name returns how TypeScript writes the type, and declares what that needs.
func (d declarations) name(t reflect.Type) string {
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[time.Time](), t == reflect.TypeFor[string]():
		return "string"
	case kind == reflect.Bool:
		return "boolean"
	case kind == reflect.Pointer:
		return d.name(t.Elem())
	case kind == reflect.Slice:
		return d.name(t.Elem()) + "[]"
	case kind == reflect.Map:
		return fmt.Sprintf("Record<%s, %s>", d.name(t.Key()), d.name(t.Elem()))
	case kind == reflect.String:
		return d.union(t, t.Name(), d.constants(t))
	case kind != reflect.Struct:
		return "number"
	case strings.HasPrefix(t.Name(), "Enum["):
		value, spellings := reflect.New(t).Elem(), []string{}
		enum := value.Field(0).Interface().(protoreflect.Enum).Descriptor()
		for i := range enum.Values().Len() {
			value.Field(0).SetInt(int64(enum.Values().Get(i).Number()))
			spellings = append(spellings, strconv.Quote(fmt.Sprint(value)))
		}
		return d.union(t, string(enum.Name()), spellings)
	}
	name := strings.ToUpper(t.Name()[:1]) + t.Name()[1:]
	return d.declare(t, name, fmt.Sprintf("  interface %s {\n%s  }\n", name, d.fields(t, map[string]bool{})))
}

// fields leaves out those of an embedded struct that an outer one hides, as JSON does.
func (d declarations) fields(t reflect.Type, taken map[string]bool) (text string) {
	var embedded []reflect.Type
	for f := range t.Fields() {
		key, options, _ := strings.Cut(f.Tag.Get("json"), ",")
		if f.Anonymous {
			embedded = append(embedded, f.Type)
		} else if f.IsExported() && key != "-" && !taken[key] {
			if taken[key] = true; options != "" {
				key += "?"
			}
			text += fmt.Sprintf("    %s: %s;\n", key, d.name(f.Type))
		}
	}
	for _, inner := range embedded {
		text += d.fields(inner, taken)
	}
	return text
}

// constants reads the values of a string type from its package's source, as reflection cannot list them.
func (d declarations) constants(t reflect.Type) (values []string) {
	_, dir, _ := strings.Cut(t.PkgPath(), "/internal/")
	files, err := filepath.Glob(filepath.Join("../..", dir, "*.go"))
	bustest.Must(d.t, err)
	for _, file := range files {
		source, err := os.ReadFile(file)
		bustest.Must(d.t, err)
		for _, m := range regexp.MustCompile(`(?m)^\t\w+ +`+t.Name()+` = (".*?")`).FindAllSubmatch(source, -1) {
			values = append(values, string(m[1]))
		}
	}
	if len(values) == 0 {
		d.t.Fatalf("%s has no constants", t)
	}
	return values
}

func (d declarations) union(t reflect.Type, name string, values []string) string {
	return d.declare(t, name, fmt.Sprintf("  type %s = %s;\n", name, strings.Join(values, " | ")))
}

func (d declarations) declare(t reflect.Type, name, text string) string {
	space := path.Base(t.PkgPath())
	if d.spaces[space] == nil {
		d.spaces[space] = map[string]string{}
	}
	d.spaces[space][name] = text
	return space + "." + name
}
