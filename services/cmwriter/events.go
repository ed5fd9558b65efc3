package cmwriter

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/tracespan"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const (
	// The API server's limits, in bytes.
	maxMessage = 1024
	maxWord    = 128 // a reason, an action or a reporting instance
	// maxNamePrefix leaves room for what follows the node in an Event's name.
	maxNamePrefix = 180
	// maxProblems bounds the Events about one reading of a file.
	maxProblems = 8

	// component is the incumbent's, by which people's filters select these Events.
	component = "device-plugin"
)

// announce queues an Event.
func (s *service) announce(step *shell.Step, seed string, e *event) {
	s.announceAs(step, seed, e, false)
}

func (s *service) announceAs(step *shell.Step, seed string, e *event, isHeadline bool) {
	if s.enqueue(step, e, isHeadline) { // in a flood nearly all are dropped, and a name costs a hash
		e.Name = eventName(s.name, stamp.From(e.Stamp).Wall, seed, e)
	}
}

// eventName follows from the seed, so that the API server refuses a second copy.
func eventName(node string, at time.Time, seed string, e *event) string {
	name := fmt.Sprintf("%d.%s", at.UnixMilli(), digest(node+" "+seed))
	switch {
	case e.Class == pb.EventClass_EVENT_CLASS_RELEASE:
		name = e.Reason + "." + name
	case e.Reason == "HotResetStart":
		name += ".reset.start"
	case e.Reason == "HotResetComplete" || e.Reason == "HotResetFailed":
		name += ".reset.end"
	}
	return node[:min(len(node), maxNamePrefix)] + "." + name
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:6])
}

func (s *service) announceFact(step *shell.Step, f *pb.Fact) {
	count, isHeadline := 0, false
	announce := func(e *event) {
		count++
		e.Stamp = cmp.Or(e.Stamp, f.GetStamp())
		s.announceAs(step, f.GetId()+" "+strconv.Itoa(count), e, isHeadline)
	}
	switch body := f.GetBody().(type) {
	case *pb.Fact_Faults:
		for _, fault := range body.Faults.GetEvents() {
			announce(&event{
				Class: pb.EventClass_EVENT_CLASS_FAULT, Stamp: fault.GetStamp(), Fault: fault,
				Warning: fault.GetAssertion() == pb.Assertion_ASSERTION_OCCUR,
			})
		}
	case *pb.Fact_Escalated:
		isHeadline = s.outbox.fresh(headline{body.Escalated.GetChip(), body.Escalated.GetReason().GetLevel()}, step.Now())
		announce(&event{
			Class: pb.EventClass_EVENT_CLASS_ESCALATION, Warning: true, Reason: "EventUpgradeFault",
			Message: deviceinfo.ReasonText(body.Escalated.GetChipName(), body.Escalated.GetReason()),
		})
	case *pb.Fact_Released:
		announce(&event{
			Class: pb.EventClass_EVENT_CLASS_RELEASE, Reason: "EventReleaseUpgradeFault",
			Message: deviceinfo.ReleaseText(body.Released.GetChipName(), body.Released.GetRelease()),
		})
	case *pb.Fact_HookRan:
		for _, e := range body.HookRan.GetEvents() {
			announce(&event{
				Class: pb.EventClass_EVENT_CLASS_RESET, Warning: e.GetWarning(), Reason: cmp.Or(e.GetReason(), "HotResetHook"),
				Message: withTrace(e.GetMessage(), tracespan.Context(f.GetTraceparent()).TraceID()),
			})
		}
	case *pb.Fact_Policy:
		s.announceProblems(step, &s.state.AnnouncedPolicyProblems, body.Policy.GetProblems(), f.GetStamp())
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

// announceProblems tells of the problems that the last reading of a file did not have, refusals first.
func (s *service) announceProblems(step *shell.Step, announced *[]string, problems []*pb.Problem, at *pb.Stamp) {
	var present []string
	for _, mild := range []bool{false, true} {
		for _, p := range problems {
			if p.GetWarning() != mild || len(present) == maxProblems {
				continue
			}
			e := &event{Class: pb.EventClass_EVENT_CLASS_PROBLEM, Stamp: at, Warning: !mild, Reason: "ConfigRefused", Message: words.Problem(p)}
			if mild {
				e.Reason = "ConfigWarning"
			}
			id := digest(e.Message)
			if present = append(present, id); !slices.Contains(*announced, id) {
				s.announce(step, id, e)
			}
		}
	}
	if !slices.Equal(present, *announced) {
		*announced = present
		step.Changed()
	}
}

// announceProblem tells of something wrong with the ConfigMap.
func (s *service) announceProblem(step *shell.Step, reason, message string) {
	s.sh.Log.Warn("the ConfigMap has a problem", "problem", words.Clip(message, maxMessage))
	s.announce(step, message, &event{Class: pb.EventClass_EVENT_CLASS_PROBLEM, Stamp: step.Now().Proto(), Warning: true, Reason: reason, Message: message})
}

func (s *service) announceRepairs(step *shell.Step) {
	if s.resetter == nil {
		return
	}
	announce := func(marked bool, reason, message string) {
		s.announce(step, message, &event{Class: pb.EventClass_EVENT_CLASS_REPAIR, Stamp: step.Now().Proto(), Warning: marked, Reason: reason, Message: message})
	}
	var marked []uint32
	for _, mark := range s.resetter.GetRepairs() {
		if marked = append(marked, mark.GetChip()); !slices.Contains(s.state.AnnouncedRepairs, mark.GetChip()) {
			announce(true, string(conditionRepair), s.describeMark(mark))
		}
	}
	for _, chip := range s.state.AnnouncedRepairs {
		if !slices.Contains(marked, chip) {
			announce(false, "NPURepairCleared", s.chipName(chip)+" no longer needs repair")
		}
	}
	if !slices.Equal(marked, s.state.AnnouncedRepairs) {
		s.state.AnnouncedRepairs = marked
		step.Changed()
	}
}

func (s *service) describeMark(mark *pb.RepairMark) string {
	return s.chipName(mark.GetChip()) + " needs repair: " + mark.GetCause()
}

func (s *service) chipName(id uint32) string {
	return npu.ChipID(id).Name(s.health().GetInventory().GetNamePrefix())
}

func eventObject(node, pod string, e *event) *corev1.Event {
	// kubectl describe finds a Node's Events by a UID that is its name, as kubelet gives them.
	about := corev1.ObjectReference{Kind: "Node", Name: node, UID: types.UID(node)}
	if pod != "" && (e.Fault != nil || e.Class == pb.EventClass_EVENT_CLASS_RELEASE) {
		about = corev1.ObjectReference{Kind: "pod", Namespace: deviceinfo.Namespace, Name: pod}
	}
	object := &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Name: e.Name, Namespace: deviceinfo.Namespace},
		InvolvedObject: about, Type: corev1.EventTypeNormal, Reason: e.Reason, Action: e.Reason, Message: e.Message,
		EventTime: metav1.NewMicroTime(stamp.From(e.Stamp).Wall), Source: corev1.EventSource{Component: component, Host: node},
		ReportingController: component, ReportingInstance: words.Clip(about.Name, maxWord),
	}
	if e.Warning {
		object.Type = corev1.EventTypeWarning
	}
	return object
}

func (s *service) wordFault(object *corev1.Event, fault *pb.FaultEvent) {
	switch fault.GetAssertion() {
	case pb.Assertion_ASSERTION_OCCUR:
		object.Reason = "Occur"
	case pb.Assertion_ASSERTION_RECOVER:
		object.Reason = "Recovery"
	default:
		object.Reason = "Notice"
	}
	chip := npu.FindChip(s.health(), fault.GetChip()).GetChip()
	address := fmt.Sprintf("cardID:%d, deviceID:%d", chip.GetCardId(), chip.GetDeviceId())
	if s.health().GetInventory().GetProduct() == pb.Product_PRODUCT_A5 {
		address = fmt.Sprintf("logicID:%d", chip.GetLogicId())
	}
	entry := s.tableEntry(fault.GetCode())
	object.Action = npu.Code(fault.GetCode()).Level(entry, fault.GetSeverity()).Label()
	object.Message = fmt.Sprintf("device fault, nodeName:%s, assertion:%s, %s, faultCodes:%0*X, faultLevelName:%s, alarmRaisedTime:%s",
		s.name, object.Reason, address, entry.GetDigits(), fault.GetCode(), object.Action, object.EventTime.Local().Format(time.DateTime))
}

// tableEntry returns nil for an unlisted code.
func (s *service) tableEntry(code uint64) *pb.CodeTable_Entry {
	for _, entry := range s.upgrader.GetPolicy().GetTable().GetEntries() {
		if entry.GetCode() == code {
			return entry
		}
	}
	return nil
}
