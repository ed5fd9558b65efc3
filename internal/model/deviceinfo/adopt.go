package deviceinfo

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const (
	maxReasons  = 256 // of one chip; a real one has a few
	maxReleases = 5
	maxSkipped  = 16 // reported; more say nothing new
)

// Adoption returns the isolations, reasons and releases that the object records, and what it could not read.
// A bad entry loses no other, and frees no chip: see unread.go. Of an object that we wrote it gives the list
// as we wrote it, so that an edit made since is judged and recorded like any other.
func (o Object) Adoption() (*pb.Adoption, []error) {
	a := adopter{namings: o.namings(), chips: map[npu.ChipID]*pb.Adoption_Chip{}}
	isolations, ours := o.Isolations()
	list := items(o.Data[KeyIsolated])
	if ours {
		list = slices.Sorted(maps.Keys(isolations))
		for _, item := range o.Unread() {
			a.keep(item, "")
		}
	}
	for _, item := range list {
		_, proper, _ := a.chipOf(item)
		switch chip := a.named(KeyIsolated, item); {
		case chip == nil:
			a.keep(item, "")
		case chip.Name != proper: // only one of the two can be this node's chip, and it may be this one
			a.skip(KeyIsolated, fmt.Errorf("%s has the same number as %s", proper, chip.Name))
			a.keep(proper, suffixNumber)
		default:
			chip.Listed, chip.IsolationId = true, isolations[item]
		}
	}
	if !readEntries(&a, KeyReasons, o.Data, addReason, a.doubt) {
		a.keep(itemReasons, "")
	}
	readEntries(&a, KeyReleases, o.Data, addRelease, func(string, json.RawMessage) {}) // they are only a record
	a.creditPeople(o.Annotations[AnnotationIsolatedBy])
	a.addRelapses(o.Annotations[AnnotationRelapses])

	adoption := &pb.Adoption{Unread: a.unread}
	for _, id := range slices.Sorted(maps.Keys(a.chips)) {
		chip := a.chips[id]
		slices.SortStableFunc(chip.Reasons, func(a, b *pb.Reason) int { return cmp.Compare(a.UpgradeTimeMs, b.UpgradeTimeMs) })
		if chip.Listed || len(chip.Reasons)+len(chip.Releases) > 0 {
			adoption.Chips = append(adoption.Chips, chip)
		}
	}
	return adoption, a.skipped
}

type adopter struct {
	namings
	chips   map[npu.ChipID]*pb.Adoption_Chip
	unread  []string
	skipped []error
}

func (a *adopter) skip(where string, cause error) {
	if cause != nil && len(a.skipped) < maxSkipped {
		a.skipped = append(a.skipped, fmt.Errorf("%s: %w", where, cause))
	}
}

func (a *adopter) named(key, name string) *pb.Adoption_Chip {
	id, proper, ok := a.chipOf(name)
	if !ok {
		a.skip(key, fmt.Errorf("%.80q is not a chip's name", name))
		return nil
	}
	if a.chips[id] == nil {
		a.chips[id] = &pb.Adoption_Chip{Chip: uint32(id), Name: proper}
	}
	return a.chips[id]
}

// readEntries decodes a key of the form {"chip":[entry,...]} one entry at a time, and reports whether it has that form.
func readEntries[E Reason | Release](
	a *adopter, key string, data map[string]string, add func(*pb.Adoption_Chip, E) error, lost func(name string, entry json.RawMessage),
) bool {
	var byName map[string]json.RawMessage
	malformed := json.Unmarshal([]byte(cmp.Or(strings.TrimSpace(data[key]), "{}")), &byName)
	a.skip(key, malformed)
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		chip, where := a.named(key, name), fmt.Sprintf("%s of %.80q", key, name)
		var entries []json.RawMessage
		if err := json.Unmarshal(byName[name], &entries); err != nil {
			a.skip(where, err)
			lost(name, byName[name])
		}
		for _, text := range entries {
			var entry E
			err := json.Unmarshal(text, &entry)
			if err == nil && chip != nil {
				err = add(chip, entry)
			}
			if a.skip(where, err); err != nil || chip == nil {
				lost(name, text)
			}
		}
	}
	return malformed == nil
}

// doubt deals with a reason that cannot be read. It might never end, so a listed chip waits for a person.
// One that is not listed is not isolated for it, as that would move the job that runs on it.
func (a *adopter) doubt(name string, entry json.RawMessage) {
	var partly struct {
		Level string `json:"fault_level"`
	}
	_ = json.Unmarshal(entry, &partly) // without a level it is taken for any
	level, _ := pb.ParseLevel(partly.Level)
	switch id, proper, known := a.chipOf(name); {
	case known && a.chips[id].GetListed():
		if r := autofillOf(a.chips[id]); r.Who == "" {
			r.Who, r.Why = npu.WhoAdoption, words.Clip("a reason cannot be read: "+string(entry), maxRemark)
		}
	case level == pb.Level_LEVEL_MANUALLY_SEPARATE_NPU: // for this level, the list is the authority
	case known:
		a.keep(proper, suffixReason)
	case !containsFold(a.unread, name):
		a.keep(name, suffixReason)
	}
}

// autofillOf returns the chip's autofill reason, which it makes if there is none.
func autofillOf(chip *pb.Adoption_Chip) *pb.Reason {
	for _, r := range chip.Reasons {
		if r.Kind == pb.ReasonKind_REASON_KIND_AUTOFILL && r.Level == pb.Level_LEVEL_MANUALLY_SEPARATE_NPU {
			return r
		}
	}
	r := &pb.Reason{Kind: pb.ReasonKind_REASON_KIND_AUTOFILL, Level: pb.Level_LEVEL_MANUALLY_SEPARATE_NPU}
	chip.Reasons = append(chip.Reasons, r)
	return r
}

func addReason(chip *pb.Adoption_Chip, entry Reason) error {
	reason, err := entry.proto()
	if err != nil || (reason.Level == pb.Level_LEVEL_MANUALLY_SEPARATE_NPU && !chip.Listed) {
		return err
	}
	for _, r := range chip.Reasons {
		if r.Code == reason.Code && r.Level == reason.Level && r.Kind == reason.Kind {
			r.UpgradeTimeMs = max(r.UpgradeTimeMs, reason.UpgradeTimeMs)
			return nil
		}
	}
	if len(chip.Reasons) >= maxReasons {
		return fmt.Errorf("more than %d reasons", maxReasons)
	}
	chip.Reasons = append(chip.Reasons, reason)
	return nil
}

func addRelease(chip *pb.Adoption_Chip, entry Release) error {
	release, err := entry.proto()
	if err == nil {
		chip.Releases = append(chip.Releases[max(len(chip.Releases)+1-maxReleases, 0):], release)
	}
	return err
}

// creditPeople marks the reasons that only a person may release. If the annotation is spoiled, any autofill reason may be one.
func (a *adopter) creditPeople(annotation string) {
	var people map[string]person
	spoiled := json.Unmarshal([]byte(cmp.Or(annotation, "{}")), &people)
	a.skip(AnnotationIsolatedBy, spoiled)
	for _, name := range slices.Sorted(maps.Keys(people)) {
		if chip := a.named(AnnotationIsolatedBy, name); chip.GetListed() {
			r := autofillOf(chip)
			r.Who, r.Why = words.Clip(cmp.Or(people[name].Who, "unknown"), maxRemark), words.Clip(people[name].Why, maxRemark)
		}
	}
	for _, chip := range a.chips {
		for _, r := range chip.Reasons {
			if spoiled != nil && r.Kind == pb.ReasonKind_REASON_KIND_AUTOFILL {
				r.Who = cmp.Or(r.Who, "unknown")
			}
		}
	}
}
