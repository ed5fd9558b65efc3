package deviceinfo

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/npuguard/npuguard/internal/model/npu"
)

const (
	// editingSeconds is how long an editor is taken to stay open after the list in it was replaced.
	editingSeconds = 60 * 60
	// maxEnded bounds the stays that are over. The oldest go first.
	maxEnded = 128
)

// stay is one isolation's time in the list, in UpdateTimes. [AnnotationRecent] holds those that began or ended of late.
type stay struct {
	Chip  npu.ChipID `json:"chip"`
	From  int64      `json:"from,omitempty"`  // 0 if any open editor has it
	Until int64      `json:"until,omitempty"` // 0 while it lasts
}

// listedIDs returns the chips that the object's last writer listed, each with the id of its isolation if that was us.
func (o Object) listedIDs() map[npu.ChipID]string {
	isolations, ours := o.Isolations()
	names := slices.Collect(maps.Keys(isolations))
	if !ours {
		names = items(o.Data[KeyIsolated])
	}
	ids, namings := map[npu.ChipID]string{}, o.namings()
	for _, name := range names {
		if chip, _, ok := namings.chipOf(name); ok {
			ids[chip] = isolations[name]
		}
	}
	return ids
}

// stays returns the recent stays that are over, and one for each listed chip.
func (o Object) stays() (ended, open []stay) {
	var recent []stay
	if json.Unmarshal([]byte(o.Annotations[AnnotationRecent]), &recent) != nil || len(recent) > maxEnded+npu.MaxChips {
		recent = nil
	}
	since := map[npu.ChipID]int64{}
	for _, s := range recent {
		if s.Until == 0 {
			since[s.Chip] = s.From
		} else {
			ended = append(ended, s)
		}
	}
	for _, chip := range slices.Sorted(maps.Keys(o.listedIDs())) {
		open = append(open, stay{Chip: chip, From: since[chip]})
	}
	return ended, open
}

// Unseen tells what an edit may have done by accident, if its list was saved over whatever was there by then.
// deleted were listed, and added were released, after a recent list from which the editor may have begun.
//
// An earlier list does not explain an edit that equals it, for then the editor would have sent nothing.
// Nor does it explain one that has a chip which was listed later, for the person must have seen that chip.
func (o Object) Unseen(edited map[npu.ChipID]bool) (deleted, added map[npu.ChipID]bool) {
	deleted, added = map[npu.ChipID]bool{}, map[npu.ChipID]bool{}
	ended, open := o.stays()
	all, current := slices.Concat(ended, open), o.listedIDs()
	consider := func(write int64) {
		before := map[npu.ChipID]bool{}
		for _, s := range all {
			if s.From < write && (s.Until == 0 || s.Until >= write) {
				before[s.Chip] = true
			}
		}
		if write == 0 || maps.Equal(before, edited) || slices.ContainsFunc(open, func(s stay) bool { return edited[s.Chip] && !before[s.Chip] }) {
			return
		}
		for _, s := range open {
			if s.From >= write && !edited[s.Chip] {
				deleted[s.Chip] = true
			}
		}
		for chip := range before {
			if _, listed := current[chip]; edited[chip] && !listed {
				added[chip] = true
			}
		}
	}
	for _, s := range all {
		consider(s.From)
		consider(s.Until)
	}
	return deleted, added
}

// recentAfter gives o's [AnnotationRecent]. A chip that a person deleted from the previous
// list, and that stays, has been pointed out to them. From then on it counts as seen.
func (o Object) recentAfter(previous Object, deletedByHand func(npu.ChipID) bool) string {
	now, before, after := o.Written(), previous.listedIDs(), o.listedIDs()
	old := func(at int64) bool { return at < now-editingSeconds }
	ended, open := previous.stays()
	since := map[npu.ChipID]int64{}
	for _, s := range open {
		switch id := after[s.Chip]; {
		case id == "" || (before[s.Chip] != "" && before[s.Chip] != id):
			ended = append(ended, stay{s.Chip, s.From, now})
		case deletedByHand(s.Chip):
			since[s.Chip] = 0
		default:
			since[s.Chip] = s.From
		}
	}
	recent := []stay{}
	for _, s := range ended[max(len(ended)-maxEnded, 0):] {
		if old(s.From) {
			s.From = 0
		}
		if !old(s.Until) {
			recent = append(recent, s)
		}
	}
	for _, chip := range slices.Sorted(maps.Keys(after)) {
		from, goesOn := since[chip]
		if !goesOn {
			from = now
		}
		if from != 0 && !old(from) {
			recent = append(recent, stay{Chip: chip, From: from})
		}
	}
	return compact(recent)
}
