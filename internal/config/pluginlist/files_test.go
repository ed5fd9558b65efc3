package pluginlist_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/npuguard/npuguard/internal/config/pluginlist"
)

func TestExecutablesAreCheckedBeforeAnyReset(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"sound": "#! /bin/sh -e\n", "binary": "\x7fELF", "crlf": "#!/bin/sh\r\necho\r\n", "bare": "echo\n", "marked": "\uFEFF#!/bin/sh\n",
		"empty": "", "python": "#!/no/python\n", "plain": "#!/bin/sh\n", "collect.sh": "#!/bin/sh\n",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), map[bool]os.FileMode{true: 0o644, false: 0o755}[name == "plain"]); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Symlink("/bin/sh", filepath.Join(dir, "outside")); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		entry, want string
		warning     bool
	}{
		{entry: `"sound"`}, {entry: `"binary"`}, {entry: `"npuSnapshot"`}, {entry: `"webhook", "remote": true`},
		{`"typo"`, "there is no file", true},
		{`"typo", "remote": false`, "there is no file", true},
		{`"collect"`, "but there is collect.sh", true},
		{`"python"`, "needs /no/python", true},
		{`"crlf"`, "CRLF", false},
		{`"crlf", "remote": true`, "CRLF", false},
		{`"bare"`, "#!/bin/sh", false},
		{`"marked"`, "byte order mark", false},
		{`"empty"`, "#!/bin/sh", false},
		{`"plain"`, "chmod +x", false},
		{`"outside"`, "stays in its directory", false},
	} {
		list, problems := compile(`[{"pluginName": "off", "state": "OFF"}, {"state": "ON", "pluginName": `+c.entry+`}]`, nil)
		problems = append(problems, pluginlist.CheckFiles(list, "f", dir)...)
		if len(problems) != min(len(c.want), 1) || c.want != "" && (problems[0].Warning != c.warning || !strings.Contains(problems[0].Message, c.want)) {
			t.Errorf("%s gave %v", c.entry, problems)
		}
	}
}
