package bus

import (
	"github.com/npuguard/npuguard/internal/model/role"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// The calls. Each has a row in [Routes].
const (
	Journal    Call[*pb.JournalRequest, *pb.JournalResponse]       = "call.journal"
	Record     Call[*pb.RecordRequest, *pb.RecordResponse]         = "call.record"
	State      Call[*pb.StateRequest, *pb.StateResponse]           = "call.state"
	Reread     Call[*pb.RereadRequest, *pb.RereadResponse]         = "call.reread"
	Active     Call[*pb.ActiveRequest, *pb.ActiveResponse]         = "call.active"
	RunHooks   Call[*pb.RunHooksRequest, *pb.RunHooksResponse]     = "call.hooks"
	Fence      Call[*pb.FenceRequest, *pb.FenceResponse]           = "call.fence"
	Unfence    Call[*pb.UnfenceRequest, *pb.UnfenceResponse]       = "call.unfence"
	Evict      Call[*pb.EvictRequest, *pb.EvictResponse]           = "call.evict"
	AwaitWrite Call[*pb.AwaitWriteRequest, *pb.AwaitWriteResponse] = "call.write"
	Slot       Call[*pb.SlotRequest, *pb.SlotResponse]             = "call.slot"
	Brake      Call[*pb.BrakeRequest, *pb.BrakeResponse]           = "call.brake"
)

// Plugin returns the call that the named remote plugin answers.
func Plugin(name string) Call[*pb.PluginRequest, *pb.PluginResponse] {
	return Call[*pb.PluginRequest, *pb.PluginResponse]("call.plugin." + name)
}

// Status returns the call that a running service answers with its readiness.
func Status(r role.Role) Call[*pb.StatusRequest, *pb.StatusResponse] {
	return Call[*pb.StatusRequest, *pb.StatusResponse]("call.status." + string(r))
}

// Route says who may make a call, and who answers it.
type Route struct {
	Subject    string
	AnsweredBy role.Role
	AskedBy    []role.Role
}

// Routes returns the table of calls, from which the bus's permissions derive.
func Routes() []Route {
	readers, resetter := role.Readers(), []role.Role{role.Resetter}
	routes := []Route{
		{string(Journal), role.Bus, readers},
		{string(Record), role.Bus, readers},
		{string(State), role.Bus, readers},
		{string(Reread), role.Detector, []role.Role{role.Upgrader, role.Resetter, role.Allocator}},
		{string(Active), role.Detector, []role.Role{role.Cmwriter, role.Allocator}},
		{string(RunHooks), role.Hookrunner, resetter},
		{string(Fence), role.Allocator, resetter},
		{string(Unfence), role.Allocator, resetter},
		{string(Evict), role.Allocator, resetter},
		{string(AwaitWrite), role.Cmwriter, resetter},
		{string(Slot), role.Bus, resetter},
		{string(Brake), role.Bus, []role.Role{role.Upgrader}},
		{string(Plugin("*")), role.Plugin, []role.Role{role.Hookrunner}},
	}
	for _, r := range role.Services() {
		routes = append(routes, Route{string(Status(r)), r, readers})
	}
	return routes
}
