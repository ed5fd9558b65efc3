package cli

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/npuguard/npuguard/examples/config"
	"github.com/npuguard/npuguard/internal/config/configfile"
)

func runValidate(stdin string, args ...string) (stdout, stderr string, err error) {
	var out, errOut strings.Builder
	cmd := validateCommand()
	cmd.SilenceErrors, cmd.SilenceUsage = true, true
	cmd.SetIn(strings.NewReader(stdin))
	cmd.SetOut(&out)
	cmd.SetErr(&errOut)
	cmd.SetArgs(append([]string{}, args...))
	err = cmd.Execute()
	return out.String(), errOut.String(), err
}

func TestValidateAgreesWithThePolicyPage(t *testing.T) {
	page, err := os.ReadFile("../../docs/reference/policy.md")
	if err != nil {
		t.Fatal(err)
	}
	examples := regexp.MustCompile("(?s)```(?:json|yaml)\n(.*?)```").FindAllSubmatch(page, -1)
	if len(examples) < 4 {
		t.Fatalf("only %d examples", len(examples))
	}
	for _, example := range examples {
		if stdout, stderr, err := runValidate(string(example[1]), "-"); err != nil || stdout == "" || stderr != "" {
			t.Errorf("%s\ngave %v: %s", example[1], err, stderr)
		}
	}

	stdout, _, err := runValidate("", "../../examples/config")
	if err != nil || !strings.Contains(string(page), "$ npuguard validate examples/config\n"+stdout+"```") {
		t.Errorf("the page does not show\n%s%v", stdout, err)
	}

	mistaken := regexp.MustCompile(`(?s)\$ echo '(.*?)' \| npuguard validate -\n(.*?)` + "```").FindSubmatch(page)
	_, stderr, err := runValidate(string(mistaken[1]), "-")
	if !errors.Is(err, errInvalidConfig) || !strings.HasPrefix(string(mistaken[2]), stderr) {
		t.Errorf("the page does not show\n%s%v", stderr, err)
	}
}

func TestValidateGivesAConfigMapTheResultOfItsDirectory(t *testing.T) {
	manifest := "apiVersion: v1\nkind: ConfigMap\ndata:\n  PollInterval: \"300\"\n"
	for _, name := range []string{configfile.TableName, configfile.RulesName, configfile.PluginsName, configfile.WordsName, configfile.SwitchName} {
		text, err := os.ReadFile("../../examples/config/" + name)
		if err != nil {
			t.Fatal(err)
		}
		manifest += "  " + name + ": |\n    " + strings.ReplaceAll(string(text), "\n", "\n    ") + "\n"
	}
	want, _, _ := runValidate("", "../../examples/config")
	got, stderr, err := runValidate(manifest, "-")
	if diff := cmp.Diff(want, got); diff != "" || stderr != "" || err != nil {
		t.Error(diff, stderr, err)
	}
}

func TestValidateJSON(t *testing.T) {
	stdout, stderr, err := runValidate(`{"AutofillReleaseTimeWindow": 90, "FaultDuration": [
{"EventId": ["ab"], "FaultTimeout": 1, "RecoverTimeout": 2, "FaultHandling": "RestartNPU"}, 7]}`, "-", "--json")
	if !errors.Is(err, errInvalidConfig) || stderr != "" {
		t.Errorf("got %v and %q", err, stderr)
	}
	const wantJSON = `[{"path": "stdin", "valid": false, "frequency": [], "autofillReleaseTimeWindow": 90,
"duration": [{"codes": ["AB"], "faultTimeout": 1, "recoverTimeout": 2, "level": "RestartNPU"}],
"problems": [{"file": "stdin", "line": 2, "column": 93, "warning": false,
"message": "FaultDuration needs an object in { }, not 7; the rule is skipped, and its codes keep the rule they had"}]}]`
	var got, want any
	if err := errors.Join(json.Unmarshal([]byte(stdout), &got), json.Unmarshal([]byte(wantJSON), &want)); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestValidateSaysWhatIsWrong(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{
		"dir/faultcode.json.txt": `{"SeparateNPUCodes": ["AB"]}`,
		"swapped/faultCode.json": `[{"pluginName": "a", "state": "ON"}]`,
		"kind.yaml":              "apiVersion: v1\nkind: configmap\ndata:\n  faultCode.json: '{\"RestartNPUCodes\": []}'",
		"notes.txt":              "hello",
		"no-table.yaml":          "kind: ConfigMap\ndata:\n  faultCustomization.json: '{}'",
		"new-rules.json":         `{FaultFrequency: []}`,
		"comment.json":           `{"SeparateNPUCodes": ["AB"]} // see FaultFrequency: there`,
		"\x1b[2J.json":           `{"SeparateNPUCodes": ["\u001b]0;x\u0007", "AB"]}`,
	} {
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	if err := syscall.Mkfifo("pipe", 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		arg, want string
		valid     bool
	}{
		{"dir", "dir/faultcode.json.txt: warning: this file is not read: did you mean to call it faultCode.json?", false},
		{"dir", "take it from your MindCluster release", false},
		{"swapped/faultCode.json", "swapped/faultCode.json:1:1: expected an object", false},
		{"kind.yaml", "kind.yaml: nothing here has `kind: ConfigMap`", false},
		{"notes.txt", "notes.txt: this is not a ConfigMap", false},
		{"absent.json", "absent.json: cannot be read: no such file", false},
		{"pipe", `pipe: not a regular file: to check a stream`, false},
		{"new-rules.json", `new-rules.json:1:2: not valid JSON: "FaultFrequency" is not a number`, false},
		{"\x1b[2J.json", `\x1b[2J.json:1:23: "\x1b]0;x\a" is not a fault code`, false},
		{"no-table.yaml", "no-table.yaml: warning: there is no key faultCode.json", true},
		{"no-table.yaml", "no-table.yaml[faultCustomization.json]: warning: there are no rules", true},
		{"comment.json", "comment.json:1:30: warning: a comment", true},
	} {
		stdout, stderr, err := runValidate("[]", c.arg, "-")
		if errors.Is(err, errInvalidConfig) == c.valid || !strings.Contains(stderr, c.want) {
			t.Errorf("%q gave %v and %q, want %q", c.arg, err, stderr, c.want)
		}
		if strings.ContainsAny(stdout+stderr, "\x1b\a") || !strings.HasSuffix(stdout, "== stdin\n\nNo plugin is on.\n") {
			t.Errorf("%q printed %q and %q", c.arg, stdout, stderr)
		}
	}
	if _, _, err := runValidate(""); err == nil {
		t.Error("no argument gave no error")
	}
}

func TestValidateAloneMentionsWhatStockFilesHave(t *testing.T) {
	_, stderr, err := runValidate("{\"RestartBusinessCodes\": [\"A2301001\"],\n\"SeparateNPUCodes\": [\"A2301001\"]}", "-")
	if want := "stdin:1:27: warning: A2301001 is also listed on line 2, and the worse level applies: SeparateNPU\n"; err != nil || stderr != want {
		t.Errorf("got %v and %q", err, stderr)
	}
}

func TestValidateChecksARulesFileAgainstTheTableBesideIt(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "config")
	rules := filepath.Join(dir, "new.json")
	text := `{"FaultDuration": [{"EventId": ["80E18006"], "FaultHandling": "SeparateNPU"}]}`
	if err := errors.Join(os.CopyFS(dir, config.Files), os.WriteFile(rules, []byte(text), 0o600)); err != nil {
		t.Fatal(err)
	}
	if _, stderr, err := runValidate("", rules); err != nil || !strings.HasSuffix(stderr, "the nearest there is 80E18005\n") {
		t.Errorf("got %v and %q", err, stderr)
	}
}
