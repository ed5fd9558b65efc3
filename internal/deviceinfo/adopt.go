package deviceinfo

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/npuguard/npuguard/internal/clip"
	"github.com/npuguard/npuguard/internal/npu"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const (
	maxReasons  = 256 // of one chip; a real one has a few
	maxReleases = 5
	maxSkipped  = 16 // reported; more say nothing new
)

// Adoption returns the isolations, reasons and releases that the object records, and what had to be skipped.
// A bad entry loses no other. Of an object that we wrote it gives the list as we wrote it, so that an
// edit made since is judged and recorded like any other.
func (o Object) Adoption() (*pb.Adoption, []error) {
	a := adopter{chips: map[npu.ChipID]*pb.Adoption_Chip{}}
	isolations, ours := o.Isolations()
	for _, name := range slices.Sorted(maps.Keys(isolations)) {
		if chip := a.named(AnnotationIsolations, name); chip != nil {
			chip.Listed, chip.IsolationId = true, isolations[name]
		}
	}
	if !ours {
		for _, item := range items(o.Data[KeyIsolated]) {
			if chip := a.named(KeyIsolated, item); chip != nil {
				chip.Listed = true
			}
		}
	}
	readEntries(&a, KeyReasons, o.Data, addReason)
	readEntries(&a, KeyReleases, o.Data, addRelease)
	if ours {
		a.creditPeople(o.Annotations[AnnotationIsolatedBy])
	}

	adoption := &pb.Adoption{}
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
	chips   map[npu.ChipID]*pb.Adoption_Chip
	skipped []error
}

func (a *adopter) skip(where string, cause error) {
	if cause != nil && len(a.skipped) < maxSkipped {
		a.skipped = append(a.skipped, fmt.Errorf("%s: %w", where, cause))
	}
}

func (a *adopter) named(key, name string) *pb.Adoption_Chip {
	id, proper, ok := chipOf(name)
	if !ok {
		a.skip(key, fmt.Errorf("%.80q is not a chip's name", name))
		return nil
	}
	if a.chips[id] == nil {
		a.chips[id] = &pb.Adoption_Chip{Chip: uint32(id), Name: proper}
	}
	return a.chips[id]
}

// readEntries decodes a key of the form {"chip":[entry,...]} one entry at a time.
func readEntries[E Reason | Release](a *adopter, key string, data map[string]string, add func(*pb.Adoption_Chip, E) error) {
	var byName map[string]json.RawMessage
	a.skip(key, json.Unmarshal([]byte(cmp.Or(data[key], "{}")), &byName))
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		chip := a.named(key, name)
		if chip == nil {
			continue
		}
		where := fmt.Sprintf("%s of %.80q", key, name)
		var entries []json.RawMessage
		a.skip(where, json.Unmarshal(byName[name], &entries))
		for _, text := range entries {
			var entry E
			err := json.Unmarshal(text, &entry)
			if err == nil {
				err = add(chip, entry)
			}
			a.skip(where, err)
		}
	}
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
	if len(chip.Reasons) == maxReasons {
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

// creditPeople marks the reasons that only a person may release.
func (a *adopter) creditPeople(annotation string) {
	var people map[string]person
	a.skip(AnnotationIsolatedBy, json.Unmarshal([]byte(cmp.Or(annotation, "{}")), &people))
	for _, name := range slices.Sorted(maps.Keys(people)) {
		for _, r := range a.named(AnnotationIsolatedBy, name).GetReasons() {
			if r.Kind == pb.ReasonKind_REASON_KIND_AUTOFILL {
				r.Who, r.Why = clip.Text(people[name].Who, maxRemark), clip.Text(people[name].Why, maxRemark)
			}
		}
	}
}
