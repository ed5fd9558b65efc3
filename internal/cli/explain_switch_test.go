package cli

import (
	"os"
	"strings"
	"testing"

	"github.com/npuguard/npuguard/internal/config/configfile"
)

const examples = "../../examples/config/"

func TestExplainASwitchCode(t *testing.T) {
	for args, want := range map[string]string{
		"[0x08520003,na,npu,na]":        "[0x08520003,na,npu,na]: the port is down Means A fault of a switch chip's port towards an NPU. Level Separate: the node is UnHealthy Rules it does not count while",
		"80E18005,0xf1fef5,155912,l2":   "as the table does not list it: the node is Healthy Rules 16 or more such ports",
		"--json 0xf103b0,155907,na,na":  `"switch": { "faultLevel": "Separate", "nodeStatus": "UnHealthy", "maskable": false }`,
		"[0x1,2,na,na]":                 "knows [0x00000001,2,na,na]",
		"[0x08520003, na, gpu, na] 80E": "its third part is cpu, npu, L2 or na",
	} {
		var out strings.Builder
		cmd := explainCommand()
		cmd.SilenceUsage = true
		cmd.SetOut(&out)
		cmd.SetErr(&out)
		cmd.SetArgs(append(strings.Fields(args), "--config-dir", examples))
		_ = cmd.Execute() // it prints its error
		if !strings.Contains(strings.Join(strings.Fields(out.String()), " "), want) {
			t.Errorf("%s gave:\n%s", args, out.String())
		}
	}
}

func TestValidateKnowsASwitchTableUnderAnyName(t *testing.T) {
	text, err := os.ReadFile(examples + configfile.SwitchName)
	if err != nil {
		t.Fatal(err)
	}
	stdout, stderr, err := runValidate(string(text), "-")
	if err != nil || stderr != "" || !strings.HasPrefix(strings.Join(strings.Fields(stdout), " "), "SWITCH LEVEL COUNT CODES Separate 3 [0x00f103b0,155907,na,na]") {
		t.Errorf("got %v:\n%s%s", err, stdout, stderr)
	}
	if _, stderr, err = runValidate(strings.Replace(string(text), "cpu", "gpu", 1), "-"); err == nil || !strings.HasPrefix(stderr, "stdin:6:52: ") {
		t.Errorf("a bad code gave %v: %s", err, stderr)
	}
}
