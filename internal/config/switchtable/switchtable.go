// Package switchtable reads SwitchFaultCode.json, which gives each fault of an A3 node's switches its level.
package switchtable

import (
	"strings"

	"github.com/npuguard/npuguard/internal/config/configfile"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/switches"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// MaxCodes is how many different codes the file may list. The table is in each of the upgrader's snapshots.
const MaxCodes = 500

const missing = "there is no such file, so no fault of the switches can be judged: take it from your MindCluster release " +
	"(/usr/local/" + configfile.SwitchName + " in the Ascend Device Plugin's image)"

type list struct {
	name  string
	level pb.SwitchLevel
}

func lists() []list {
	return []list{
		{"NotHandleFaultCodes", pb.SwitchLevel_SWITCH_LEVEL_NOT_HANDLE},
		{"SubHealthFaultCodes", pb.SwitchLevel_SWITCH_LEVEL_SUB_HEALTH},
		{"RestartRequestFaultCodes", pb.SwitchLevel_SWITCH_LEVEL_RESTART_REQUEST},
		{"PreSeparateFaultCodes", pb.SwitchLevel_SWITCH_LEVEL_PRE_SEPARATE},
		{"ResetFaultCodes", pb.SwitchLevel_SWITCH_LEVEL_SEPARATE},
		{"SeparateFaultCodes", pb.SwitchLevel_SWITCH_LEVEL_SEPARATE},
	}
}

// Compile gives the table that is in force after reading the file, and its problems. A file with an error
// leaves lastGood in force, which may be nil. With no file and no such table there is only a warning.
func Compile(src configfile.Source, lastGood *pb.SwitchTable) (*pb.SwitchTable, []*pb.Problem) {
	if src.Missing() && lastGood == nil {
		return nil, []*pb.Problem{{File: src.Name, Warning: true, Message: missing}}
	}
	root, report, ok := configfile.Parse(src)
	if !ok {
		return lastGood, report.Problems()
	}
	table := read(root)
	problems := report.Problems()
	if configfile.HasError(problems) {
		return lastGood, problems
	}
	return table, problems
}

func read(root configfile.Value) *pb.SwitchTable {
	file, whole := root.Object(pick.Each(lists(), func(l list) string { return l.name })...)
	levels, listedAt := map[string]pb.SwitchLevel{}, map[string]configfile.Value{}
	for _, l := range lists() { // the mildest first, so that the worst stays
		for _, item := range file.Field(l.name).List() {
			code, ok := readCode(item)
			if whole = whole && ok; !ok {
				continue
			}
			if was, twice := levels[code]; twice && was != l.level {
				listedAt[code].Notef("%s is also listed on line %d, and the worse level applies", code, item.Line())
			}
			levels[code], listedAt[code] = l.level, item
		}
	}
	if whole && len(levels) == 0 {
		root.Errorf("no switch fault code is listed")
	} else if len(levels) > MaxCodes {
		root.Errorf("more than %d codes", MaxCodes)
	}
	return &pb.SwitchTable{Levels: levels}
}

func readCode(item configfile.Value) (spelling string, ok bool) {
	text, ok := item.Text()
	if !ok {
		return "", false
	}
	// Earlier releases of Huawei's leave the second part of a port that is down empty.
	code, err := switches.ParseCode(strings.Replace(text, ",,", ",na,", 1))
	if err != nil {
		item.Errorf("%v", err)
		return "", false
	}
	if code.String() != text {
		item.Forgive("a code that is not spelt like [0x08520003,na,L2,na]", configfile.MissesCode)
	}
	return code.String(), true
}
