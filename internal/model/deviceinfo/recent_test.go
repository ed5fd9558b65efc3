package deviceinfo_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/npu"
)

// written plays writes a second apart. In each, a digit is a listed chip, and a letter after it another isolation of that chip.
// "wait" lets an hour pass, and "edit:" changes the list by hand.
func written(writes string) deviceinfo.Object {
	var o deviceinfo.Object
	now := int64(1_790_000_000)
	for _, write := range strings.Split(writes, "|") {
		if list, edit := strings.CutPrefix(write, "edit:"); edit {
			o.Data[deviceinfo.KeyIsolated] = list
			continue
		}
		if now++; write == "wait" {
			now += 3600
			continue
		}
		health := a3()
		for _, id := range strings.Fields(write) {
			health.Chips[id[0]-'0'].IsolationId = id
		}
		next := render(health, nil, now)
		next.Follow(o, health)
		o = next
	}
	return o
}

func TestUnseen(t *testing.T) {
	type chips = []npu.ChipID
	for title, c := range map[string]struct {
		writes                 string
		edited, deleted, added chips
	}{
		"listed while the editor was open":         {writes: "|1|1 5", deleted: chips{5}},
		"the only chip was seen":                   {writes: "|5"},
		"the newest alone was seen":                {writes: "|1|1 5", edited: chips{1}},
		"a later chip is kept, so all were seen":   {writes: "|1|1 2|1 2 3", edited: chips{3}},
		"an addition to an earlier list":           {writes: "|5", edited: chips{2}, deleted: chips{5}},
		"listed together":                          {writes: "|1 5"},
		"listed long ago":                          {writes: "|1|1 5|wait|1 5"},
		"released and isolated again":              {writes: "|1|wait|1|1b", deleted: chips{1}},
		"in place of one that was released":        {writes: "|1|wait|1||5", deleted: chips{5}},
		"released while the editor was open":       {writes: "|1 2|wait|1 2|1", edited: chips{2}, added: chips{2}},
		"the edit is repeated":                     {writes: "|1|1 5|edit:|5"},
		"a refused edit pointed nothing out":       {writes: "|1|1 5|edit:typo|1 5", deleted: chips{5}},
		"another was listed before it is repeated": {writes: "|1|1 5|edit:|5|5 7", deleted: chips{7}},
	} {
		edited := map[npu.ChipID]bool{}
		for _, chip := range c.edited {
			edited[chip] = true
		}
		deleted, added := written(c.writes).Unseen(edited)
		check(t, title, []chips{slices.Sorted(maps.Keys(deleted)), slices.Sorted(maps.Keys(added))}, []chips{c.deleted, c.added})
	}
}

func TestTheRecentListsAreBoundedAndCauseNoWrite(t *testing.T) {
	var writes []string
	for i := range 300 {
		writes = append(writes, fmt.Sprintf("1 2x%d", i))
	}
	o, health := written(strings.Join(writes, "|")), a3()
	check(t, "the annotation is small", len(o.Annotations[deviceinfo.AnnotationRecent]) < 8<<10, true)

	health.Chips[1].IsolationId, health.Chips[2].IsolationId = "1", "2x299"
	again := render(health, nil, o.Written())
	again.Follow(o, health)
	check(t, "the same health at the same time", again, o)
}

func TestAChipThatIsGoneIsNoUnknownName(t *testing.T) {
	o, health := written("|1 9"), a3()
	health.Chips = health.Chips[:8]
	got, err := o.Listed(health)
	check(t, fmt.Sprint("the list, with the error ", err), got, map[npu.ChipID]bool{1: true})
}
