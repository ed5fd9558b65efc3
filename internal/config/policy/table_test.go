package policy_test

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/npuguard/npuguard/internal/config/policy"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func describeTable(table *pb.CodeTable) []string {
	var lines []string
	for _, e := range table.GetEntries() {
		lines = append(lines, fmt.Sprintf("%0*X %s", e.Digits, e.Code, e.Level.Label()))
	}
	return lines
}

// tableCase is a file that is read after one which gave AA the level RestartNPU.
type tableCase struct {
	name, text     string
	want, problems []string
}

func tableCases() []tableCase {
	lastGood := []string{"AA RestartNPU"}
	return []tableCase{
		{
			"the file replaces the table", `{"SeparateNPUCodes": ["cc", "020001002", "BB", "BB"], "RestartNPUCodes": null}`,
			[]string{"BB SeparateNPU", "CC SeparateNPU", "020001002 SeparateNPU"}, nil,
		},
		{
			"the worst level wins", "{\"PreSeparateNPUCodes\": [\"BB\"],\n\"RestartNPUCodes\": [\"bb\"]}",
			[]string{"BB PreSeparateNPU"}, nil,
		},
		{
			"a network code restarts nothing", `{"RestartNPUCodes": ["81078603", "81078607"], "SubHealthFaultNetworkCodes": ["81078607"]}`,
			[]string{"81078603 NotHandleFault", "81078607 SubHealthFault"},
			[]string{"81078603 is a network code", "81078607 is a network code"},
		},
		{
			"network lists are for network codes", `{"SeparateNPUNetworkCodes": ["110001024", "BB"]}`,
			[]string{"110001024 SeparateNPU"}, []string{"warning: BB is not a network code"},
		},
		{
			"codes in other forms", `{"separatenpucodes": ["0xBB", " CC ", 80E18005]}`,
			[]string{"BB SeparateNPU", "CC SeparateNPU", "80E18005 SeparateNPU"},
			[]string{"warning: 0x before a code", "warning: spaces around a code", "warning: a code without quotes"},
		},
		{
			"an unreadable item loses no code", `{"SeparateNPUCodes": ["BB", "A@", 2162262021, "0", "8000000000000000", null]}`,
			[]string{"AA RestartNPU", "BB SeparateNPU"},
			[]string{`f:1:29: "A@" is not a fault code`, "could be decimal or hex", "not a fault code", "not a fault code", "not null"},
		},
		{"a misspelt list", `{"SeperateNPUCodes": ["BB"], "RestartNPUCodes": ["CC"]}`, lastGood, []string{`did you mean "SeparateNPUCodes"?`}},
		{"a list twice", `{"SeparateNPUCodes": ["BB"], "SeparateNPUCodes": ["CC"]}`, lastGood, []string{"given twice"}},
		{"no codes", `{"note": ""}`, lastGood, []string{"no fault code is listed", "warning: unknown field"}},
		{"rules in the table", `{"SeparateNPUCodes": ["BB"], "FaultFrequency": []}`, lastGood, []string{"FaultFrequency belongs at the top of faultCustomization.json"}},
		{
			"a lost digit, and decimal in quotes", `{"SeparateNPUCodes": ["80E1805", "2162262021"]}`,
			[]string{"80E1805 SeparateNPU", "2162262021 SeparateNPU"}, []string{"warning: 80E1805 has 7 digits", "warning: 2162262021 has 10 digits"},
		},
	}
}

func TestTable(t *testing.T) {
	lastGood, _ := policy.CompileTable(source(`{"RestartNPUCodes": ["AA"]}`), nil)
	for _, c := range tableCases() {
		t.Run(c.name, func(t *testing.T) {
			table, problems := policy.CompileTable(source(c.text), lastGood)
			if diff := cmp.Diff(c.want, describeTable(table)); diff != "" {
				t.Error(diff)
			}
			wantProblems(t, problems, c.problems...)
		})
	}
}
