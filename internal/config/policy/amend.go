package policy

import (
	"fmt"
	"maps"
	"slices"

	"github.com/npuguard/npuguard/internal/config/configfile"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Change is the count, window and release time of one code's frequency rule, in seconds. The zero Change is no rule.
type Change struct{ Times, Window, Release uint32 }

// Amend returns the text of a rules file in which each changed code has a frequency rule of its own. That rule keeps
// the other fields of the one that the code was in, or else isolates. The rest of the file stays as it is written.
func Amend(src configfile.Source, changes map[npu.Code]Change) ([]byte, error) {
	if err := flawless(src); err != nil {
		return nil, err
	}
	root, report, _ := configfile.Parse(src)
	file, _ := root.Object(fileFields()...)
	list, fresh := file.Field("FaultFrequency"), maps.Clone(changes)
	items := list.List()
	var added []string
	kept := make([]string, len(items))
	for i, item := range items {
		var own []string
		kept[i], own = split(item, changes, fresh)
		added = append(added, own...)
	}
	for _, code := range slices.Sorted(maps.Keys(fresh)) {
		if c := fresh[code]; c.Times > 0 {
			added = append(added, fmt.Sprintf(`{"EventId": ["%08X"], "TimeWindow": %d, "Times": %d, "FaultHandling": %q, "ReleaseTimeWindow": %d}`,
				uint64(code), c.Window, c.Times, pb.Level_LEVEL_MANUALLY_SEPARATE_NPU.Label(), c.Release))
		}
	}
	rewritten := list.Rewrite(func(i int, _ string) string { return kept[i] }, added...)
	text, err := report.Edited(src, file.Set(configfile.Setting{Name: "FaultFrequency", Value: rewritten}))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", src.Name, err)
	}
	return text, flawless(configfile.Source{Name: src.Name + ", once changed", Data: text})
}

// split returns a rule without its changed codes, or "" if it has no others, and their own rules. It strikes them off fresh.
func split(item configfile.Value, changes, fresh map[npu.Code]Change) (rest string, own []string) {
	o, _ := item.Object(frequencyFields()...)
	ids, left := o.Field("EventId").List(), 0
	had, _ := readFrequency(o)
	others := o.Field("EventId").Rewrite(func(i int, written string) string {
		code, _, _ := readCode(ids[i])
		c, changed := changes[code]
		if !changed {
			left++
			return written
		}
		if _, first := fresh[code]; first && c.Times > 0 {
			settings := []configfile.Setting{
				{Name: "EventId", Value: "[" + written + "]"}, {Name: "TimeWindow", Value: fmt.Sprint(c.Window)}, {Name: "Times", Value: fmt.Sprint(c.Times)},
			}
			if c.Release > 0 || had.GetReleaseSeconds() > 0 {
				settings = append(settings, configfile.Setting{Name: "ReleaseTimeWindow", Value: fmt.Sprint(c.Release)})
			}
			own = append(own, o.Text(o.Set(settings...)...))
		}
		delete(fresh, code)
		return ""
	})
	switch left {
	case len(ids):
		return o.Text(), nil
	case 0:
		return "", own
	}
	return o.Text(o.Set(configfile.Setting{Name: "EventId", Value: others})...), own
}

func flawless(src configfile.Source) error {
	_, problems := CompileRules(src, nil, nil)
	for _, p := range problems {
		if !p.GetWarning() || src.Missing() {
			return fmt.Errorf("the rules cannot be changed: %s", words.Problem(p))
		}
	}
	return nil
}
