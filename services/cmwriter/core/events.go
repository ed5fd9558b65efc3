package core

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/fact"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/tracespan"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// The API server's limits, in bytes.
const (
	maxMessage = 1024
	MaxWord    = 128 // a reason, an action or a reporting instance
	// maxNamePrefix leaves room for what follows the node in an Event's name.
	maxNamePrefix = 180
)

// Event is a Kubernetes Event in words.
type Event struct {
	Name, Reason, Action, Message string
	Time                          time.Time
	Warning                       bool
	AboutPod                      bool // as the incumbent has it, if the pod is known; otherwise it is about the Node
}

// EventName follows from the seed, so that the API server refuses a second copy.
func EventName(node string, at time.Time, seed, reason string) string {
	name := fmt.Sprintf("%d.%s", at.UnixMilli(), digest(node+" "+seed))
	switch reason {
	case reasonRelease:
		name = reason + "." + name
	case "HotResetStart":
		name += ".reset.start"
	case "HotResetComplete", "HotResetFailed":
		name += ".reset.end"
	}
	return node[:min(len(node), maxNamePrefix)] + "." + name
}

const reasonRelease = "EventReleaseUpgradeFault"

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:6])
}

// announceFact words the Events of each kind of fact that the table says makes any.
func (m *Machine) announceFact(f *pb.Fact) {
	if !fact.KindOf(f).Event {
		return
	}
	count, isHeadline := 0, false
	announce := func(e *queued) {
		count++
		e.Stamp = cmp.Or(e.Stamp, f.GetStamp())
		m.enqueue(f.GetId()+" "+strconv.Itoa(count), e, isHeadline)
	}
	switch body := f.GetBody().(type) {
	case *pb.Fact_Faults:
		for _, fault := range body.Faults.GetEvents() {
			announce(&queued{
				Class: pb.EventClass_EVENT_CLASS_FAULT, Stamp: fault.GetStamp(), Fault: fault,
				Warning: fault.GetAssertion() == pb.Assertion_ASSERTION_OCCUR,
			})
		}
	case *pb.Fact_Escalated:
		isHeadline = m.outbox.fresh(headline{body.Escalated.GetChip(), body.Escalated.GetReason().GetLevel()}, m.now)
		announce(&queued{
			Class: pb.EventClass_EVENT_CLASS_ESCALATION, Warning: true, Reason: "EventUpgradeFault",
			Message: deviceinfo.ReasonText(body.Escalated.GetChipName(), body.Escalated.GetReason()),
		})
	case *pb.Fact_Released:
		announce(&queued{
			Class: pb.EventClass_EVENT_CLASS_RELEASE, Reason: reasonRelease,
			Message: deviceinfo.ReleaseText(body.Released.GetChipName(), body.Released.GetRelease()),
		})
	case *pb.Fact_HookRan:
		for _, e := range body.HookRan.GetEvents() {
			announce(&queued{
				Class: pb.EventClass_EVENT_CLASS_RESET, Warning: e.GetWarning(), Reason: cmp.Or(e.GetReason(), "HotResetHook"),
				Message: withTrace(e.GetMessage(), tracespan.Context(f.GetTraceparent()).TraceID()),
			})
		}
	case *pb.Fact_Policy:
		m.announceProblems(&m.state.AnnouncedPolicyProblems, body.Policy.GetProblems(), f.GetStamp())
	}
}

// withTrace cuts the message rather than the trace's id.
func withTrace(message, traceID string) string {
	if strings.Contains(words.Clip(message, maxMessage), traceID) {
		return message
	}
	tail := ", traceID:" + traceID
	return words.Clip(message, maxMessage-len(tail)) + tail
}

// word is left until an Event is sent, as a fault's level may not be known before.
func (m *Machine) word(q *queued) Event {
	e := Event{
		Name: q.Name, Reason: q.Reason, Action: q.Reason, Message: q.Message, Time: stamp.From(q.Stamp).Wall,
		Warning: q.Warning, AboutPod: q.Fault != nil || q.Class == pb.EventClass_EVENT_CLASS_RELEASE,
	}
	if q.Fault == nil {
		return e
	}
	switch q.Fault.GetAssertion() {
	case pb.Assertion_ASSERTION_OCCUR:
		e.Reason = "Occur"
	case pb.Assertion_ASSERTION_RECOVER:
		e.Reason = "Recovery"
	default:
		e.Reason = "Notice"
	}
	chip := npu.FindChip(m.health, q.Fault.GetChip()).GetChip()
	address := fmt.Sprintf("cardID:%d, deviceID:%d", chip.GetCardId(), chip.GetDeviceId())
	if m.health.GetInventory().GetProduct() == pb.Product_PRODUCT_A5 {
		address = fmt.Sprintf("logicID:%d", chip.GetLogicId())
	}
	entry := m.tableEntry(q.Fault.GetCode())
	e.Action = npu.Code(q.Fault.GetCode()).Level(entry, q.Fault.GetSeverity()).Label()
	e.Message = fmt.Sprintf("device fault, nodeName:%s, assertion:%s, %s, faultCodes:%0*X, faultLevelName:%s, alarmRaisedTime:%s",
		m.cfg.Node, e.Reason, address, entry.GetDigits(), q.Fault.GetCode(), e.Action, e.Time.Format(time.DateTime))
	return e
}

// tableEntry returns nil for an unlisted code.
func (m *Machine) tableEntry(code uint64) *pb.CodeTable_Entry {
	for _, entry := range m.upgrader.GetPolicy().GetTable().GetEntries() {
		if entry.GetCode() == code {
			return entry
		}
	}
	return nil
}
