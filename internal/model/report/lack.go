package report

import (
	"cmp"

	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// maxLacks bounds the breaks that are told of one node. The last stands for all that follow it.
const maxLacks = 32

// Why time is lacking.
const (
	whyNothing = "the record has no hours of this period: the node was away, or runs an older release"
	whyEarly   = "the record has no hours of this time"
	whyBreak   = "the node or its upgrader was down, its clock was set, or its record has a gap"
	whyLate    = "nothing has been heard since"
	whyFacts   = "the record may lack resets and releases of this time"
)

// addLacks takes the times that are not known of some chip, and whether anything is known of any.
func (s *Sum) addLacks(n Node, unknown []period, known bool) {
	lack := func(p period, why string) { s.lacks = append(s.lacks, Lack{n.Name, utc(p.from), utc(p.until), why}) }
	if unknown = union(unknown); !known {
		unknown = []period{s.period}
	}
	days := map[*daySum]bool{}
	for _, p := range unknown {
		s.eachDay(p, func(d *daySum, _ int64) { days[d] = true })
	}
	for d := range days {
		d.lackingNodes++
	}
	if len(unknown) > maxLacks {
		unknown[maxLacks-1].until = unknown[len(unknown)-1].until
		unknown = unknown[:maxLacks]
	}
	for _, p := range unknown {
		switch {
		case !known:
			lack(p, cmp.Or(n.Unknown, whyNothing))
		case p.from == s.from:
			lack(p, whyEarly)
		case p.until == s.until:
			lack(p, whyLate)
		default:
			lack(p, whyBreak)
		}
	}
	var lost []period
	for _, loss := range n.Losses {
		if loss.GetKind() != pb.RecordKind_RECORD_KIND_STRETCH {
			lost = append(lost, period{loss.GetFromMs(), loss.GetUntilMs()}.within(s.period))
		}
	}
	for _, p := range union(lost) {
		lack(p, whyFacts)
	}
}
