package core

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/fact"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/tracespan"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// The API server's limits, in bytes.
const (
	maxMessage = 1024
	maxWord    = 128 // a reason, an action or a reporting instance
	// maxNamePrefix leaves room for what follows the node in an Event's name.
	maxNamePrefix = 180
)

// component is the incumbent's, by which people's filters select these Events.
const component = "device-plugin"

// EventName follows from the seed, so that the API server refuses a second copy.
func EventName(node string, at time.Time, seed string, e *pb.CmwriterState_Event) string {
	name := fmt.Sprintf("%d.%s", at.UnixMilli(), digest(node+" "+seed))
	switch {
	case e.Pod != "": // with no time, so that a cmwriter that has lost its state repeats none
		name = "pod." + digest(seed)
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
			Message: namingPart(deviceinfo.ReasonText(body.Escalated.GetChipName(), body.Escalated.GetReason()), body.Escalated.GetPart()),
		})
	case *pb.Fact_Released:
		announce(&queued{
			Class: pb.EventClass_EVENT_CLASS_RELEASE, Reason: "EventReleaseUpgradeFault",
			Message: deviceinfo.ReleaseText(body.Released.GetChipName(), body.Released.GetRelease()),
		})
	case *pb.Fact_PartChanged, *pb.Fact_PartNews:
		announce(partEvent(f))
	case *pb.Fact_VnpusGone:
		message := words.Clip(body.VnpusGone.GetChipName()+": "+words.Lang{}.VNPUsGone(body.VnpusGone), maxMessage)
		announce(&queued{Class: pb.EventClass_EVENT_CLASS_REPAIR, Warning: true, Reason: "NPUVNPUsGone", Message: message})
	case *pb.Fact_Maintenance:
		reason := "NPUMaintenanceBegan"
		if body.Maintenance.GetEnded() {
			reason = "NPUMaintenanceEnded"
		}
		announce(&queued{Class: pb.EventClass_EVENT_CLASS_REPAIR, Reason: reason, Message: words.Clip(words.Lang{}.Maintenance(body.Maintenance), maxMessage)})
	case *pb.Fact_DrainStep:
		reasons := map[pb.DrainStep_Kind]string{pb.DrainStep_KIND_EVICTED: "NPUPodsEvicted", pb.DrainStep_KIND_GAVE_UP: "NPUDrainGaveUp"}
		if reason := reasons[body.DrainStep.GetKind()]; reason != "" {
			announce(&queued{Class: pb.EventClass_EVENT_CLASS_RESET, Warning: true, Reason: reason, Message: words.Clip(words.Lang{}.DrainStep(body.DrainStep), maxMessage)})
		}
	case *pb.Fact_Reboot:
		stage := body.Reboot.GetStage()
		reasons := map[pb.RebootStage]string{
			pb.RebootStage_REBOOT_STAGE_ASKED: "NPURebootAsked", pb.RebootStage_REBOOT_STAGE_WITHDRAWN: "NPURebootWithdrawn", pb.RebootStage_REBOOT_STAGE_DONE: "NPURebooted",
		}
		if reason := reasons[stage]; reason != "" {
			announce(&queued{Class: pb.EventClass_EVENT_CLASS_REPAIR, Warning: stage == pb.RebootStage_REBOOT_STAGE_ASKED, Reason: reason, Message: body.Reboot.GetDetail()})
		}
	case *pb.Fact_CheckChanged:
		end := body.CheckChanged.GetResult().GetEnd()
		reasons := map[pb.CheckEnd]string{
			pb.CheckEnd_CHECK_END_PASSED: "NPUCheckPassed", pb.CheckEnd_CHECK_END_FAILED: "NPUCheckFailed", pb.CheckEnd_CHECK_END_OVERRIDDEN: "NPUCheckOverridden",
		}
		if reason := reasons[end]; reason != "" {
			message := words.Clip(body.CheckChanged.GetChipName()+" "+words.Lang{}.CheckChanged(body.CheckChanged), maxMessage)
			announce(&queued{Class: pb.EventClass_EVENT_CLASS_REPAIR, Warning: end == pb.CheckEnd_CHECK_END_FAILED, Reason: reason, Message: message})
		}
	case *pb.Fact_HeldBack:
		e := &queued{
			Class: pb.EventClass_EVENT_CLASS_ESCALATION, Warning: true, Reason: "NPUIsolationHeldBack",
			Message: body.HeldBack.GetChipName() + ": " + words.Lang{}.HeldBack(body.HeldBack),
		}
		if body.HeldBack.GetDropped() != "" {
			e.Warning, e.Reason = false, "NPUIsolationDropped"
		}
		announce(e)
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

// EventObject makes an Event about the Node, or the job's pod that it names. As the incumbent has it, a fault or a release is about the pod, if that is known.
func EventObject(node, pod string, e *pb.CmwriterState_Event) *corev1.Event {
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
	if namespace, name, ofJob := strings.Cut(e.Pod, "/"); ofJob {
		object.Namespace = namespace
		object.InvolvedObject = corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: namespace, Name: name, UID: types.UID(e.PodUid)}
	}
	if e.Warning {
		object.Type = corev1.EventTypeWarning
	}
	return object
}

// word is left until an Event is sent, as a fault's level may not be known before.
func (m *Machine) word(q *queued) *corev1.Event {
	e := EventObject(m.cfg.Node, m.cfg.Pod, q)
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
	entry := pick.First(m.upgrader.GetPolicy().GetTable().GetEntries(), func(e *pb.CodeTable_Entry) bool { return e.GetCode() == q.Fault.GetCode() })
	e.Action = npu.Code(q.Fault.GetCode()).Level(entry, q.Fault.GetSeverity()).Label()
	e.Message = fmt.Sprintf("device fault, nodeName:%s, assertion:%s, %s, faultCodes:%0*X, faultLevelName:%s, alarmRaisedTime:%s",
		m.cfg.Node, e.Reason, address, entry.GetDigits(), q.Fault.GetCode(), e.Action, e.EventTime.Format(time.DateTime))
	// An Event that has waited through a change of part is not about this one.
	if npu.FindChip(m.health, q.Fault.GetChip()).GetTenure().GetSinceMs() <= e.EventTime.UnixMilli() {
		e.Message = namingPart(e.Message, chip.GetPart())
	}
	if title := (words.Lang{}).Title(m.upgrader.GetGlossary(), npu.Code(q.Fault.GetCode()), q.Fault.GetText()); title != "" {
		e.Message = words.Clip(e.Message+", faultWords:"+words.Safe(title), maxMessage)
	}
	return e
}
