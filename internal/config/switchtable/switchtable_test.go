package switchtable_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/npuguard/npuguard/examples/config"
	"github.com/npuguard/npuguard/internal/config/configfile"
	"github.com/npuguard/npuguard/internal/config/switchtable"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/switches"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const down = "[0x08520003,na,npu,na]"

func TestAFileGivesALevelOrLeavesTheLastGoodOne(t *testing.T) {
	var many []string
	for i := range switchtable.MaxCodes + 1 {
		many = append(many, fmt.Sprintf(`"[0x00000001,%d,na,na]"`, i))
	}
	lastGood := &pb.SwitchTable{Levels: map[string]pb.SwitchLevel{down: pb.SwitchLevel_SWITCH_LEVEL_SUB_HEALTH}}
	for _, c := range []struct{ text, level, problem string }{
		{`{"ResetFaultCodes": ["D"], "NotHandleFaultCodes": ["D"]}`, "Separate", ""},
		{`{"PreSeparateFaultCodes": ["D"], "RestartRequestFaultCodes": ["D"]}`, "PreSeparate", ""},
		{`{"SubHealthFaultCodes": ["D"], "RestartRequestFaultCodes": ["D"], "SeparateFaultCodes": null}`, "RestartRequest", ""},
		{`{"SeparateFaultCodes": ["[0x08520003,na,L2,na]"]}`, "", ""},
		{`{"SeparateFaultCodes": ["[0X8520003, na, NPU, na]"]}`, "Separate", "f:1:25: warning: a code that is not spelt"},
		{`{"SeparateFaultCodes": ["[0x08520003,,npu,na]"]}`, "Separate", "f:1:25: warning: a code that is not spelt"},
		{`{"SeparateFaultCodes": ["D", "80E18005"]}`, "SubHealthFault", `f:1:51: "80E18005" is no switch fault code`},
		{`{"SeparateFaultCodes": [5]}`, "SubHealthFault", "f:1:25: SeparateFaultCodes needs text"},
		{`{"SeperateFaultCodes": ["D"]}`, "SubHealthFault", `f:1:2: unknown field "SeperateFaultCodes": did you mean "SeparateFaultCodes"?`},
		{`{"SeparateFaultCodes": ["D"`, "SubHealthFault", "f:1:49: not valid JSON"},
		{`{"SeparateFaultCodes": []}`, "SubHealthFault", "f:1:1: no switch fault code is listed"},
		{`{"SeparateFaultCodes": [` + strings.Join(many, ",") + `]}`, "SubHealthFault", "f:1:1: more than 500 codes"},
	} {
		table, problems := switchtable.Compile(configfile.Source{Name: "f", Data: []byte(strings.ReplaceAll(c.text, `"D"`, `"`+down+`"`))}, lastGood)
		level, said := switches.FaultLevel(table.GetLevels()[down]), strings.Join(pick.Each(problems, words.Problem), "\n")
		if level != c.level || !strings.HasPrefix(said, c.problem) || (said == "") != (c.problem == "") {
			t.Errorf("%.80s gives %q and %q, want %q and %q", c.text, level, said, c.level, c.problem)
		}
	}
	gone := configfile.Source{Name: "f", Err: fs.ErrNotExist}
	if table, problems := switchtable.Compile(gone, lastGood); table != lastGood || !configfile.HasError(problems) {
		t.Errorf("a file that has gone gives %v and %v", table, problems)
	}
	if table, problems := switchtable.Compile(gone, nil); table != nil || len(problems) != 1 || configfile.HasError(problems) {
		t.Errorf("no file gives %v and %v", table, problems)
	}
}

func TestTheExampleAndHuaweisFileHaveNoProblem(t *testing.T) {
	folders := []fs.FS{config.Files}
	if dir := os.Getenv("NPUGUARD_REFERENCE_DIR"); dir != "" {
		folders = append(folders, os.DirFS(filepath.Join(dir, "data", "master")))
	}
	for _, folder := range folders {
		data, err := fs.ReadFile(folder, configfile.SwitchName)
		table, problems := switchtable.Compile(configfile.Source{Data: data, Err: err, Thorough: true}, nil)
		if len(problems) > 0 || len(table.GetLevels()) != strings.Count(string(data), "[0x") || table.GetLevels()[down] != pb.SwitchLevel_SWITCH_LEVEL_SEPARATE {
			t.Errorf("got %v and %v", table, problems)
		}
	}
}
