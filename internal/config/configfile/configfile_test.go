package configfile_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"github.com/npuguard/npuguard/internal/config/configfile"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
)

func encode(t *testing.T, enc encoding.Encoding, text string) string {
	t.Helper()
	encoded, err := enc.NewEncoder().String(text)
	bustest.Must(t, err)
	return encoded
}

// readWindows reads a file of the form {"TimeWindows": [60]}.
func readWindows(text string) (windows []int64, problems []string) {
	root, report, ok := configfile.Parse(configfile.Source{Name: "f", Data: []byte(text)})
	if ok {
		o, _ := root.Object("TimeWindows")
		for _, item := range o.Field("TimeWindows").Else("skipped").List() {
			if n, ok := item.Whole(1, 1000); ok {
				windows = append(windows, n)
			}
		}
	}
	for _, p := range report.Problems() {
		problems = append(problems, words.Problem(p))
	}
	return windows, problems
}

func TestForgivenForms(t *testing.T) {
	const plain = `{"TimeWindows": [60]}`
	for name, c := range map[string]struct{ text, warning string }{
		"plain":              {plain, ""},
		"CRLF":               {"{\r\n\"TimeWindows\":\r\n[60]}\r\n", ""},
		"case":               {`{"timeWINDOWS": [60]}`, ""},
		"escape":             {`{"\u0054imeWindows": [60]}`, ""},
		"mark":               {"\uFEFF" + plain, "f:1:1: warning: a byte-order mark: accepted, but the Ascend Device Plugin would reject the whole file"},
		"two marks":          {"\uFEFF\uFEFF" + plain, "f:1:1: warning: a byte-order mark"},
		"UTF-16LE":           {encode(t, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), plain), "f:1:1: warning: UTF-16"},
		"UTF-16BE":           {encode(t, unicode.UTF16(unicode.BigEndian, unicode.UseBOM), plain), "f:1:1: warning: UTF-16"},
		"GBK comment":        {encode(t, simplifiedchinese.GBK, "// 故障\n"+plain), "f:1:1: warning: a comment"},
		"comments":           {"/* [[ \" */" + plain + " // no line end", "f:1:1: warning: a comment (and 1 more)"},
		"comment ends in CR": {"// old Mac\r" + plain, "f:1:1: warning: a comment"},
		"trailing comma":     {`{"TimeWindows": [60, ],}`, "f:1:20: warning: a trailing comma (and 1 more)"},
		"pasted spaces":      {"{\u00A0\"TimeWindows\":\u3000[60]}", "f:1:2: warning: a special space character (and 1 more)"},
		"quoted":             {`{"TimeWindows": [" 60 "]}`, "f:1:18: warning: a number in quotes"},
		"point":              {`{"TimeWindows": [60.0]}`, "f:1:18: warning: a whole number with a point"},
		"exponent":           {`{"TimeWindows": [6e1]}`, "f:1:18: warning: a whole number with a point or an exponent"},
		"single":             {`{"TimeWindows": 60}`, "f:1:17: warning: a single value in place of a list"},
		"spaced name":        {`{" TimeWindows": [60]}`, "f:1:2: warning: spaces around a field's name: accepted, but the Ascend Device Plugin would ignore the field"},
		"remark":             {`{"note": "see http://x /* [", "TimeWindows": [60]}`, `f:1:2: warning: unknown field "note" is ignored`},
	} {
		t.Run(name, func(t *testing.T) {
			windows, problems := readWindows(c.text)
			if diff := cmp.Diff([]int64{60}, windows); diff != "" {
				t.Error(diff)
			}
			if len(problems) != min(len(c.warning), 1) || !strings.HasPrefix(strings.Join(problems, ""), c.warning) {
				t.Errorf("problems are %q, want %q", problems, c.warning)
			}
		})
	}
}

func TestErrorsNameTheirPlace(t *testing.T) {
	const wide = "f: cannot be read: it holds NUL characters, as UTF-32 does, and UTF-16 with no byte-order mark: save it as UTF-8"
	for _, c := range []struct{ text, want string }{
		{" \n", "f: the file is empty"},
		{"// nothing", "f:1:11: not valid JSON: the file ends too soon"},
		{"{\r\n\"TimeWindows\": [60\r\n", "f:2:19: not valid JSON: the file ends too soon"},
		{"{/* 故障 */ \"a\": [1,], // x\n \"b\": 1 \"c\": 2}", "f:2:9: not valid JSON: invalid character '\"' after object value"},
		{"```json\n{}\n```", "f:1:1: not valid JSON: invalid character '`'"},
		{`{"a": 01}`, `f:1:7: not valid JSON: "01" is not a number`},
		{encode(t, unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), "{}"), wide},
		{encode(t, unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), "{}"), wide},
		{encode(t, utf32.UTF32(utf32.LittleEndian, utf32.UseBOM), "{}"), wide},
		{encode(t, utf32.UTF32(utf32.BigEndian, utf32.UseBOM), "{}"), wide},
		{"{\n\"故障\": 1，\"x\": 2}", "f:2:8: not valid JSON: invalid character '，'"},
		{`{TimeWindows: [60]}`, `f:1:2: not valid JSON: "TimeWindows" is not a number, and text needs double quotes`},
		{"{\"TimeWindows: [60],\n\"x\": 1}", "f:1:2: not valid JSON: this text lacks its closing quote"},
		{`{} {}`, "f:1:4: not valid JSON: invalid character '{' after top-level value"},
		{`[60]`, "f:1:1: expected an object in { }, not a list"},
		{`null`, "f:1:1: expected an object in { }, not null"},
		{"{\"TimeWindows\": [60],\n \"timewindows\": [61]}", "f:2:2: TimeWindows is given twice, here and on line 1"},
		{`{"TimeWindos": [60]}`, `f:1:2: unknown field "TimeWindos": did you mean "TimeWindows"?`},
		{`{"time_windows": [60]}`, `f:1:2: unknown field "time_windows": did you mean "TimeWindows"?`},
		{`{"ＴｉｍｅWindows": [60]}`, `f:1:2: unknown field "ＴｉｍｅWindows": did you mean "TimeWindows"?`},
		{`{"Windows": [60]}`, `f:1:2: unknown field "Windows": did you mean "TimeWindows"?`},
		{`{"TimeWindows": [60.5]}`, "f:1:18: TimeWindows needs a whole number from 1 to 1000, not 60.5; skipped"},
		{`{"TimeWindows": [1001]}`, "f:1:18: TimeWindows needs a whole number from 1 to 1000, not 1001"},
		{`{"TimeWindows": [1e999]}`, "f:1:18: TimeWindows needs a whole number"},
		{`{"TimeWindows": ["1m"]}`, `f:1:18: TimeWindows needs a whole number from 1 to 1000, not "1m"`},
		{`{"TimeWindows": ["0x1p4"]}`, "f:1:18: TimeWindows needs a whole number"},
		{`{"TimeWindows": ["1.000"]}`, "f:1:18: TimeWindows is 1.000, which could mean 1 or 1000"},
		{`{"TimeWindows": ["\u001b[2J"]}`, `f:1:18: TimeWindows needs a whole number from 1 to 1000, not "\x1b[2J"`},
		{strings.Repeat("[", 1<<20), "f:1:65: more than 64 levels of nesting"},
		{"[" + strings.Repeat("0,", 1<<20), "f:1:400001: more than 200000 values"},
		{strings.Repeat(" ", configfile.MaxBytes) + "{}", "f: cannot be read: larger than 4 MiB"},
	} {
		windows, problems := readWindows(c.text)
		if len(windows) > 0 || len(problems) == 0 || !strings.HasPrefix(problems[0], c.want) {
			t.Errorf("%.60q gave %v and %q, want %q", c.text, windows, problems, c.want)
		}
	}
}

func TestDeepestNestingIsAccepted(t *testing.T) {
	text := strings.Repeat("[", configfile.MaxDepth) + strings.Repeat("]", configfile.MaxDepth)
	if _, report, ok := configfile.Parse(configfile.Source{Data: []byte(text)}); !ok {
		t.Error(report.Problems())
	}
}

func TestProblemsAreBoundedAndWarningsHideNoError(t *testing.T) {
	var text strings.Builder
	text.WriteString("{")
	for i := range 500 {
		fmt.Fprintf(&text, `"%s%d": 0,`, strings.Repeat(`\u0001`, 1000), i)
	}
	text.WriteString(`"TimeWindows": [` + strings.Repeat("0,", 99) + "0]}")
	_, problems := readWindows(text.String())
	if len(problems) != 2*configfile.MaxProblems+2 {
		t.Fatalf("%d problems", len(problems))
	}
	if !strings.Contains(problems[0], "needs a whole number") {
		t.Errorf("the first problem is %q", problems[0])
	}
	want := []string{"f: 80 more errors are not listed", "f: warning: 480 more warnings are not listed"}
	if diff := cmp.Diff(want, problems[2*configfile.MaxProblems:]); diff != "" {
		t.Error(diff)
	}
}

func TestLongMessageIsCutBetweenCharacters(t *testing.T) {
	_, report, _ := configfile.Parse(configfile.Source{Data: []byte("{}")})
	report.Errorf("%s", strings.Repeat("障", 1000))
	if m := report.Problems()[0].Message; len(m) > configfile.MaxMessageBytes || !utf8.ValidString(m) || !strings.HasSuffix(m, "障...") {
		t.Errorf("message is %q", m)
	}
}

func TestReadRefusesWhatIsNoFile(t *testing.T) {
	dir := t.TempDir()
	at := func(name string) string { return filepath.Join(dir, name) }
	bustest.Must(t, syscall.Mkfifo(at("pipe"), 0o600))
	bustest.Must(t, os.Mkdir(at("directory"), 0o700))
	bustest.Must(t, os.Symlink("loop", at("loop")))
	bustest.Must(t, os.Symlink("nowhere", at("dangling")))
	bustest.Must(t, os.WriteFile(at("huge"), nil, 0o600))
	bustest.Must(t, os.Truncate(at("huge"), 1<<30))
	for name, want := range map[string]error{
		"pipe":      configfile.ErrNotRegular,
		"directory": configfile.ErrNotRegular,
		"loop":      syscall.ELOOP,
		"dangling":  os.ErrNotExist,
		"absent":    os.ErrNotExist,
		"huge":      configfile.ErrTooLarge,
	} {
		src := configfile.Read(at(name))
		if !errors.Is(src.Err, want) || src.Name != name || src.Missing() != errors.Is(want, os.ErrNotExist) {
			t.Errorf("%s gave %+v, want %v", name, src, want)
		}
	}
}

func TestAManifestInPlaceOfAFileIsCalledOne(t *testing.T) {
	for name, text := range map[string]string{
		"YAML":        "apiVersion: v1\nkind: ConfigMap\ndata:\n  faultCode.json: |\n    {\"RestartNPUCodes\": [\"AB\"]} // x\n",
		"with a head": "# ours\n---\ndata: {}\nkind: ConfigMap\n",
		"UTF-16":      encode(t, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), "apiVersion: v1\r\nkind: ConfigMap\r\n"),
		"JSON":        `{"apiVersion": "v1", "data": {}, "kind": "ConfigMap"}`,
		"JSON list":   `{"apiVersion": "v1", "items": [], "kind": "List"}`,
	} {
		if _, problems := readWindows(text); len(problems) != 1 || !strings.HasPrefix(problems[0], "f: this is a Kubernetes manifest") {
			t.Errorf("%s gave %q", name, problems)
		}
	}
	if windows, _ := readWindows("/*\nkind: ConfigMap\n*/ {\"kind\": {}, \"TimeWindows\": [60]}"); len(windows) != 1 {
		t.Error("a remark was taken for a manifest")
	}
}
