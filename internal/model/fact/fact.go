// Package fact is the one table of the kinds of fact. Permissions, forwarding and the readers derive from it.
//
// Services of different versions share a journal, so any part may meet a kind that its table lacks.
// It passes that on as it is, and takes it for no other.
package fact

import (
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/role"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Kind is a row of the table. The zero Kind stands for any that this version does not know.
type Kind struct {
	Subject string        // after the node, as family.name
	Body    proto.Message // its case of the fact's body, or of the command's action
	From    []role.Role   // who may publish it
	// AppliedBy is set on an order. That service carries it out once, and answers under the fact's id in its snapshot.
	AppliedBy role.Role
	Event     bool // the cmwriter may make Kubernetes Events of it
	Replayed  bool // a replay reads it: the upgrader takes it as input, or gave it as a verdict
	// Recorded is the part of the record that keeps it. An escalation that isolates, and its release, go to a part of their own.
	Recorded pb.RecordKind
}

// Kinds returns the table.
func Kinds() []Kind {
	from := func(roles ...role.Role) []role.Role { return roles }
	return []Kind{
		{Subject: "fault.observed", Body: (*pb.FaultsObserved)(nil), From: from(role.Detector), Event: true, Replayed: true, Recorded: pb.RecordKind_RECORD_KIND_DAY},
		{Subject: "fault.switch", Body: (*pb.SwitchesObserved)(nil), From: from(role.Detector)},
		{Subject: "fault.vnpus_gone", Body: (*pb.VnpusGone)(nil), From: from(role.Detector), Event: true, Recorded: pb.RecordKind_RECORD_KIND_RESET},
		{Subject: "upgrade.switch", Body: (*pb.SwitchesJudged)(nil), From: from(role.Upgrader), Recorded: pb.RecordKind_RECORD_KIND_ESCALATION},
		{Subject: "upgrade.escalated", Body: (*pb.Escalated)(nil), From: from(role.Upgrader), Event: true, Replayed: true, Recorded: pb.RecordKind_RECORD_KIND_ESCALATION},
		{Subject: "upgrade.released", Body: (*pb.Released)(nil), From: from(role.Upgrader), Event: true, Replayed: true, Recorded: pb.RecordKind_RECORD_KIND_ESCALATION},
		{Subject: "upgrade.maintenance", Body: (*pb.MaintenanceChanged)(nil), From: from(role.Upgrader), Event: true, Replayed: true, Recorded: pb.RecordKind_RECORD_KIND_COMMAND},
		{Subject: "upgrade.burst", Body: (*pb.Burst)(nil), From: from(role.Upgrader), Replayed: true, Recorded: pb.RecordKind_RECORD_KIND_ESCALATION},
		{Subject: "upgrade.held_back", Body: (*pb.HeldBack)(nil), From: from(role.Upgrader), Event: true, Replayed: true, Recorded: pb.RecordKind_RECORD_KIND_ESCALATION},
		{Subject: "upgrade.part", Body: (*pb.PartChanged)(nil), From: from(role.Upgrader), Event: true, Replayed: true, Recorded: pb.RecordKind_RECORD_KIND_ESCALATION},
		{Subject: "upgrade.part_news", Body: (*pb.PartNews)(nil), From: from(role.Upgrader), Event: true, Replayed: true, Recorded: pb.RecordKind_RECORD_KIND_ESCALATION},
		{Subject: "upgrade.check", Body: (*pb.CheckChanged)(nil), From: from(role.Upgrader), Event: true, Replayed: true, Recorded: pb.RecordKind_RECORD_KIND_RESET},
		{Subject: "reset.started", Body: (*pb.ResetStarted)(nil), From: from(role.Resetter), Replayed: true, Recorded: pb.RecordKind_RECORD_KIND_RESET},
		{Subject: "reset.finished", Body: (*pb.ResetFinished)(nil), From: from(role.Resetter), Replayed: true, Recorded: pb.RecordKind_RECORD_KIND_RESET},
		{Subject: "reset.blocked", Body: (*pb.ResetBlocked)(nil), From: from(role.Resetter)},
		{Subject: "reset.drain", Body: (*pb.DrainStep)(nil), From: from(role.Resetter), Event: true, Recorded: pb.RecordKind_RECORD_KIND_RESET},
		{Subject: "reset.reboot", Body: (*pb.Reboot)(nil), From: from(role.Resetter), Event: true, Replayed: true, Recorded: pb.RecordKind_RECORD_KIND_RESET},
		{Subject: "reset.dropped", Body: (*pb.OrderDropped)(nil), From: from(role.Resetter), Recorded: pb.RecordKind_RECORD_KIND_COMMAND},
		{Subject: "reset.check_started", Body: (*pb.CheckStarted)(nil), From: from(role.Resetter), Replayed: true, Recorded: pb.RecordKind_RECORD_KIND_RESET},
		{Subject: "reset.check_finished", Body: (*pb.CheckFinished)(nil), From: from(role.Resetter), Replayed: true},
		{Subject: "reset.hook", Body: (*pb.HookRan)(nil), From: from(role.Hookrunner), Event: true, Recorded: pb.RecordKind_RECORD_KIND_HOOK},
		{Subject: "command.release", Body: (*pb.Command_Release)(nil), From: from(role.Operator, role.Cmwriter), AppliedBy: role.Upgrader, Replayed: true, Recorded: pb.RecordKind_RECORD_KIND_COMMAND},
		{Subject: "command.isolate", Body: (*pb.Command_Isolate)(nil), From: from(role.Operator, role.Cmwriter), AppliedBy: role.Upgrader, Replayed: true, Recorded: pb.RecordKind_RECORD_KIND_COMMAND},
		{Subject: "command.forget", Body: (*pb.Command_Forget)(nil), From: from(role.Operator), AppliedBy: role.Upgrader, Replayed: true, Recorded: pb.RecordKind_RECORD_KIND_COMMAND},
		{Subject: "command.dismiss", Body: (*pb.Command_Dismiss)(nil), From: from(role.Operator), AppliedBy: role.Detector, Recorded: pb.RecordKind_RECORD_KIND_COMMAND},
		{Subject: "command.maintain", Body: (*pb.Command_Maintain)(nil), From: from(role.Operator, role.Cmwriter), AppliedBy: role.Upgrader, Replayed: true, Recorded: pb.RecordKind_RECORD_KIND_COMMAND},
		{Subject: "command.check", Body: (*pb.Command_Check)(nil), From: from(role.Operator), AppliedBy: role.Upgrader, Replayed: true, Recorded: pb.RecordKind_RECORD_KIND_COMMAND},
		{Subject: "command.pause", Body: (*pb.Command_Pause)(nil), From: from(role.Operator, role.Cmwriter), AppliedBy: role.Resetter, Replayed: true, Recorded: pb.RecordKind_RECORD_KIND_COMMAND},
		{Subject: "command.resume", Body: (*pb.Command_Resume)(nil), From: from(role.Operator, role.Cmwriter), AppliedBy: role.Resetter, Replayed: true, Recorded: pb.RecordKind_RECORD_KIND_COMMAND},
		{Subject: "command.reset", Body: (*pb.Command_Reset)(nil), From: from(role.Operator, role.Cmwriter), AppliedBy: role.Resetter, Recorded: pb.RecordKind_RECORD_KIND_COMMAND},
		{Subject: "command.renew", Body: (*pb.Command_Renew)(nil), From: from(role.Operator, role.Cmwriter), AppliedBy: role.Resetter},
		{Subject: "input.inventory", Body: (*pb.Inventory)(nil), From: from(role.Detector), Replayed: true},
		{Subject: "input.blindness", Body: (*pb.Blindness)(nil), From: from(role.Detector), Replayed: true},
		{Subject: "input.parts", Body: (*pb.PartsRead)(nil), From: from(role.Detector), Replayed: true},
		{Subject: "input.parts_found", Body: (*pb.PartsFound)(nil), From: from(role.Bus, role.Upgrader), Replayed: true},
		{Subject: "input.checkers", Body: (*pb.Checkers)(nil), From: from(role.Hookrunner, role.Upgrader), Replayed: true},
		{Subject: "input.policy", Body: (*pb.Policy)(nil), From: from(role.Upgrader), Event: true, Replayed: true},
		{Subject: "input.checkpoint", Body: (*pb.Checkpoint)(nil), From: from(role.Upgrader), Replayed: true},
		{Subject: "input.usage", Body: (*pb.Usage)(nil), From: from(role.Allocator), Replayed: true},
		{Subject: "input.brake", Body: (*pb.Brake)(nil), From: from(role.Bus, role.Upgrader), Replayed: true},
		{Subject: "input.outages", Body: (*pb.Outages)(nil), From: from(role.Upgrader, role.Resetter, role.Allocator)},
		{Subject: "input.adoption", Body: (*pb.Adoption)(nil), From: from(role.Cmwriter), AppliedBy: role.Upgrader, Replayed: true},
	}
}

// Known reports whether the kind is in the table.
func (k Kind) Known() bool { return k.Subject != "" }

// Order reports whether facts of the kind ask for something, and are answered. Only these come to a node from the hub.
func (k Kind) Order() bool { return k.AppliedBy != "" }

// KindOf returns the fact's row.
func KindOf(f *pb.Fact) Kind {
	if c := f.GetCommand(); c != nil {
		return KindOfCommand(c)
	}
	return chosen(f.ProtoReflect(), "body")
}

// KindOfCommand returns the command's row.
func KindOfCommand(c *pb.Command) Kind { return chosen(c.ProtoReflect(), "action") }

func chosen(m protoreflect.Message, oneof protoreflect.Name) Kind {
	field := m.WhichOneof(m.Descriptor().Oneofs().ByName(oneof))
	return pick.First(Kinds(), func(k Kind) bool { return field != nil && k.Body.ProtoReflect().Descriptor() == field.Message() })
}
