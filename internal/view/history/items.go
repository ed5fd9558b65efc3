package history

import (
	"fmt"
	"time"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/occasion"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/tracespan"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/status"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const allReadable = "every chip can be read again"

// Items returns what one entry says by itself; nothing if it is only bookkeeping.
// The start of a reset, each hook and its end are separate items here, which a [Log] joins.
func Items(e *pb.JournalEntry) []Item {
	f := e.GetFact()
	base := Item{Node: f.GetNode(), Sequence: e.GetSequence(), Time: exact(stamp.From(f.GetStamp()).Wall)}
	switch body := f.GetBody().(type) {
	case *pb.Fact_Command:
		return command(base, f.GetId(), body.Command)
	case *pb.Fact_Policy:
		return []Item{policy(base, body.Policy)}
	case *pb.Fact_Blindness:
		return blindness(base, body.Blindness)
	}
	lines := Tell(f)
	items := make([]Item, len(lines))
	for i, line := range lines {
		it := base
		it.Time, it.Chip, it.Text = exact(line.At), line.Chip, line.Text
		switch body := f.GetBody().(type) {
		case *pb.Fact_Faults:
			event := body.Faults.GetEvents()[i]
			it.Kind, it.Fault = KindFault, &Fault{
				Code: npu.Code(event.GetCode()).String(), Event: status.Slug(event.GetAssertion(), "ASSERTION_"),
				Count: uint64(event.GetRepeats()) + 1, TraceID: tracespan.Context(event.GetTraceparent()).TraceID(),
			}
		case *pb.Fact_Escalated:
			raised := body.Escalated
			it.Kind, it.Escalation = KindEscalation, new(status.ReasonFrom(raised.GetReason(), raised.GetFrequency(), raised.GetDuration()))
		case *pb.Fact_Released:
			it.Kind, it.Release = KindRelease, new(status.ReleaseFrom(body.Released.GetRelease()))
		case *pb.Fact_ResetBlocked:
			it.Kind, it.Blocked = KindBlocked, new(status.BlockFrom(body.ResetBlocked))
		case *pb.Fact_ResetStarted:
			it.Kind, it.Reset = KindReset, &Reset{status.ResetFrom(body.ResetStarted.GetInfo()), []Hook{}}
		case *pb.Fact_ResetFinished:
			it.Kind, it.Reset = KindReset, &Reset{status.FinishedFrom(body.ResetFinished), []Hook{}}
		case *pb.Fact_HookRan:
			h := body.HookRan
			it.Kind, it.Hook = KindHook, &Hook{
				ResetID: h.GetResetId(), Hook: occasion.HookName(h.GetHook()), Plugin: h.GetPlugin(),
				Outcome: status.Slug(h.GetOutcome(), "HOOK_OUTCOME_"), Error: h.GetError(), Output: h.GetOutput(),
				Started: exact(line.At.Add(-time.Duration(h.GetDurationNanos()))), Finished: it.Time,
			}
		}
		items[i] = it
	}
	return items
}

// exact gives a time the zone and the precision of every other in the JSON.
func exact(t time.Time) time.Time { return t.UTC().Truncate(time.Millisecond) }

func command(it Item, id string, c *pb.Command) []Item {
	out := &Command{ID: id, Who: c.GetWho(), Why: c.GetWhy()}
	switch order := c.GetAction().(type) {
	case *pb.Command_Release_:
		out.Action, out.AllLevels, it.Chip = "release", order.Release.GetAllLevels(), new(npu.ChipID(order.Release.GetChip()))
		if code := order.Release.GetCode(); code != 0 {
			out.Code = npu.Code(code).String()
		}
	case *pb.Command_Isolate_:
		out.Action, it.Chip = "isolate", new(npu.ChipID(order.Isolate.GetChip()))
	case *pb.Command_Forget_:
		out.Action, it.Chip = "forget", new(npu.ChipID(order.Forget.GetChip()))
	case *pb.Command_Pause_:
		out.Action, out.Seconds = "pause", order.Pause.GetSeconds()
	case *pb.Command_Resume_:
		out.Action = "resume"
	default:
		return nil
	}
	it.Kind, it.Command, it.Text = KindCommand, out, tellCommand(c)
	return []Item{it}
}

func policy(it Item, p *pb.Policy) Item {
	it.Kind, it.Policy = KindPolicy, &Policy{}
	it.Text = fmt.Sprintf("policy loaded: %s, %s", words.Count(len(p.GetTable().GetEntries()), "code"),
		words.Count(len(p.GetRules().GetFrequency())+len(p.GetRules().GetDuration()), "rule"))
	for _, problem := range p.GetProblems() {
		it.Policy.Problems = append(it.Policy.Problems, status.ProblemFrom(problem))
	}
	if n := len(p.GetProblems()); n > 0 {
		it.Text += ", " + words.Count(n, "problem")
	}
	return it
}

func blindness(it Item, b *pb.Blindness) (items []Item) {
	it.Kind = KindBlindness
	switch {
	case b.GetDriver() != "":
		it.Text = "the driver is out of reach: " + b.GetDriver()
		return []Item{it}
	case len(b.GetChips()) == 0:
		it.Text = allReadable
		return []Item{it}
	}
	for _, c := range b.GetChips() {
		it.Chip, it.Text = new(npu.ChipID(c.GetChip())), "cannot be read: "+c.GetCause()
		items = append(items, it)
	}
	return items
}
