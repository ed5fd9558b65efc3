package history

import (
	"fmt"
	"slices"
	"strings"

	"github.com/npuguard/npuguard/internal/model/pick"
)

// Kind says which of an [Item]'s details is set.
type Kind string

// The kinds. A reader should expect ones that it does not know.
const (
	KindFault       Kind = "fault"
	KindEscalation  Kind = "escalation"
	KindRelease     Kind = "release"
	KindCommand     Kind = "command"
	KindBlocked     Kind = "blocked"
	KindDrain       Kind = "drain"
	KindReset       Kind = "reset"
	KindReboot      Kind = "reboot" // it has only its text
	KindHook        Kind = "hook"   // in a [Reading], only if the start of its reset is not there to hold it
	KindCheck       Kind = "check"
	KindBurst       Kind = "burst"
	KindMaintenance Kind = "maintenance"
	KindPart        Kind = "part"
	KindVNPU        Kind = "vnpu" // it has only its text
	KindSwitch      Kind = "switch"
	KindPolicy      Kind = "policy"
	KindBrake       Kind = "brake"
	KindBlindness   Kind = "blindness" // it has only its text
	KindDaily       Kind = "daily"     // a day's count of a code, where its single events are gone or were not read
)

// Choice is a kind that a query may ask for.
type Choice struct {
	Kind  Kind
	About string
}

// Choices lists them.
func Choices() []Choice {
	return []Choice{
		{KindFault, "faults, recoveries and daily counts"},
		{KindEscalation, "isolations, and escalations to other levels"},
		{KindRelease, "the ends of those"},
		{KindReset, "resets, with their hooks"},
		{KindDrain, "holds and evictions that free a group for its reset"},
		{KindReboot, "reboots that the node asked for, or had"},
		{KindCheck, "checks that chips owed, passed or failed"},
		{KindPart, "changes of part, wear, and whether a fault followed the card"},
		{KindVNPU, "vNPUs that did not outlive a reset"},
		{KindSwitch, "faults of an A3 node's switches, and their health"},
		{KindCommand, "people's commands"},
		{KindMaintenance, "beginnings and ends of maintenance"},
		{KindBurst, "faults that were not counted, as one job's error"},
		{KindBlocked, "why a reset was held back"},
		{KindBrake, "what the fleet's isolation limit held back"},
		{KindHook, "runs of plugins"},
		{KindPolicy, "loads of the configuration"},
		{KindBlindness, "chips that could not be read"},
	}
}

// ChoiceNames lists the kinds of [Choices], for a sentence.
func ChoiceNames() string {
	return strings.Join(pick.Each(Choices(), func(c Choice) string { return string(c.Kind) }), ", ")
}

// ParseKinds reads the names of [Choices], in any letter case.
func ParseKinds(names []string) (kinds []Kind, err error) {
	for _, name := range names {
		kind := Kind(strings.ToLower(strings.TrimSpace(name)))
		if !slices.ContainsFunc(Choices(), func(c Choice) bool { return c.Kind == kind }) {
			return nil, fmt.Errorf("there is no kind %.40q: name any of %s", name, ChoiceNames())
		}
		if !slices.Contains(kinds, kind) {
			kinds = append(kinds, kind)
		}
	}
	return kinds, nil
}

// among reports whether one who asks for the kinds wants this one. Asking for none is asking for all.
func (k Kind) among(kinds []Kind) bool {
	return len(kinds) == 0 || slices.Contains(kinds, k) ||
		k == KindHook && slices.Contains(kinds, KindReset) || (k == KindDaily || k == KindBurst) && slices.Contains(kinds, KindFault)
}

// recorded reports whether the record keeps each item of the kind.
func (k Kind) recorded() bool {
	return k.matters() || k == KindHook || k == KindBurst || k == KindBrake
}

// matters reports whether items of the kind are never folded, and are the last that a limit leaves out.
func (k Kind) matters() bool {
	return k == KindEscalation || k == KindRelease || k == KindReset || k == KindDrain || k == KindReboot || k == KindPart || k == KindVNPU || k == KindCheck || k == KindCommand || k == KindMaintenance
}
