package configfile_test

import (
	"strings"
	"testing"

	"github.com/npuguard/npuguard/internal/config/configfile"
	"github.com/npuguard/npuguard/internal/model/words"
)

// firstProblem is the manifest's first problem, or else that of its faultCode.json.
func firstProblem(manifest string) string {
	files, problems := configfile.FromConfigMaps(configfile.Source{Name: "cm", Data: []byte(manifest)})
	if len(problems) == 0 {
		_, report, _ := configfile.Parse(files[configfile.TableName])
		problems = report.Problems()
	}
	if len(problems) == 0 {
		return ""
	}
	return words.Problem(problems[0])
}

// manifestCases maps a manifest to the beginning of its first problem.
func manifestCases() map[string]string {
	const head = "kind: ConfigMap\ndata:\n"
	const block = head + "  PollInterval: \"300\"\n  faultCode.json: |\n    {\n\n      oops\n    }\n"
	return map[string]string{
		block:                                   `cm:7:7: not valid JSON: "oops"`,
		strings.ReplaceAll(block, "\n", "\r\n"): `cm:7:7: not valid JSON: "oops"`,
		"kind: Secret\n---\n---\n" + block:      `cm:10:7: not valid JSON: "oops"`,

		head + `  faultCode.json: "{\r\n oops}"`:                                          `cm[faultCode.json]:2:2: not valid JSON: "oops"`,
		`{"kind":"List","items":[{"kind":"ConfigMap","data":{"faultCode.json":"[1,]"}}]}`: "cm[faultCode.json]:1:3: warning: a trailing comma",
		"kind: ConfigMap\nbinaryData:\n  faultCode.json: //57AH0A":                        "cm[faultCode.json]:1:1: warning: UTF-16",
		"kind: ConfigMap\nbinaryData:\n  faultCode.json: '!'":                             "cm[faultCode.json]: cannot be read: illegal base64",

		head + "  faultcode.json: '{}'":                         `cm:3:3: the key "faultcode.json" is not read: did you mean "faultCode.json"?`,
		head + "  faultCode.json: '{}'\n  faultCode.json: '{}'": "cm:4:3: faultCode.json is given twice",
		head + "  faultCode.json: {}":                           "cm:3:3: faultCode.json must be text",
		head + "  other: x":                                     "cm: nothing here has `kind: ConfigMap` and any of the keys",
		head + "\tfaultCode.json: x":                            "cm: not valid YAML: line 3: found character that cannot start any token (line 3 is indented with a tab)",
		"```yaml\n" + head:                                      "cm: not valid YAML: found character that cannot start any token (line 1 is a Markdown fence)",
		"apiVersion:\u00A0v1\n" + head:                          "cm: not valid YAML: line 2: mapping values are not allowed in this context (line 1 has a special space character)",
	}
}

func TestFromConfigMaps(t *testing.T) {
	for manifest, want := range manifestCases() {
		if got := firstProblem(manifest); !strings.HasPrefix(got, want) {
			t.Errorf("%q gave %q, want %q", manifest, got, want)
		}
	}
}

func FuzzFromConfigMaps(f *testing.F) {
	for manifest := range manifestCases() {
		f.Add(manifest)
	}
	f.Fuzz(func(t *testing.T, manifest string) {
		if problem := firstProblem(manifest); problem != words.Safe(problem) {
			t.Errorf("%q is not plain text", problem)
		}
	})
}
