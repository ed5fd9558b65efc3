package metrics

import (
	"slices"

	"github.com/npuguard/npuguard/internal/config/configfile"
	"github.com/npuguard/npuguard/internal/host/version"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/view/nodelink"
	"github.com/npuguard/npuguard/internal/view/status"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// scrape writes what the services have said. One that has never saved its state has no series.
func scrape(s samples, v nodelink.View, e *events) {
	n, saved := &v.Node, v.Input.Snapshots
	s.with("version", version.String()).put("build_info", 1, "1, with the version that serves these metrics as a label.")
	for _, service := range n.Services {
		if service.State != status.Unused {
			s := s.with("component", string(service.Name)) // a ServiceMonitor puts a label "service" on every series
			s.flag("service_up", !service.Stopped(), "Whether the service answers on the bus.")
			s.flag("service_ready", service.State == status.Ready, "Whether the service answers, and waits for nothing.")
		}
	}
	if d := n.Disk; d != nil {
		s.flag("disk_full", d.Full, "Whether the state directory's disk is full, so that the bus lives on its reserve.")
		s.put("disk_reserve_bytes", float64(d.ReserveBytes), "Room that the bus still holds in reserve.")
		s.flag("disk_writable", d.Failure == "", "Whether the bus can save.")
	}
	for _, c := range n.Chips {
		chip(s.with("chip", c.Name), c, n.Known(c), e.tally(c.ID))
		chipRepair(s.with("chip", c.Name), c, n.Resets.Drains)
		chipProof(s.with("chip", c.Name), c)
		chipPart(s.with("chip", c.Name), c)
		chipUnits(s.with("chip", c.Name), c)
	}
	offering(s, n)
	nodeRepair(s, n)
	switches(s, n.Switches)
	if len(n.Chips) > 0 {
		held := 0
		for _, m := range n.Mass {
			held += m.Chips
		}
		s.put("mass_isolation_chips", float64(held), "Chips still held by a code that isolated four or more within 30 s.")
	}
	if n.Brake != nil {
		s.put("isolations_held_back_chips", float64(n.Brake.Chips), heldBackHelp)
	}
	// A file that few nodes have is named only while it has problems.
	files := pick.Each(n.Policy.Problems, func(p status.Problem) string { return p.File })
	if n.Policy.Loaded {
		files = append(files, configfile.TableName, configfile.RulesName)
		s.with("hash", n.Policy.Hash).put("policy_info", 1, "1, with the hash of the policy in force as a label.")
	}
	if n.Policy.Words > 0 {
		files = append(files, configfile.WordsName)
	}
	if saved[role.Hookrunner] != nil {
		files = append(files, configfile.PluginsName)
		notices(s, n.Policy)
	}
	for _, file := range pick.Distinct(files) {
		configFile(s, file, n.Policy)
	}
	if saved[role.Detector] != nil {
		detector(s, n, saved[role.Detector].GetDetector())
	}
	if saved[role.Resetter] != nil {
		resetter(s, n.Resets)
	}
	if saved[role.Allocator] != nil && n.Service(role.Allocator).State != status.Unused {
		s.flag("usage_known", n.UsageUnknown == "", "Whether the allocator can tell which chips are in use.")
		s.flag("jobs_served", len(n.JobProblems) == 0, "Whether nothing keeps jobs from their files or their slow-node variables.")
	}
	if saved[role.Cmwriter] != nil {
		cmwriter(s, saved[role.Cmwriter].GetCmwriter())
	}
}

// chip tells good news only if it is known. Bad news stands.
func chip(s samples, c status.Chip, known bool, counted tally) {
	if known || c.Unhealthy {
		s.flag("chip_healthy", !c.Unhealthy, "Whether the chip is healthy. Absent if that is not known. One that is draining or being reset may be, and still gets no job.")
	}
	if known || c.NetworkUnhealthy {
		s.flag("chip_network_healthy", !c.NetworkUnhealthy, "Whether the chip's network is healthy. Absent if that is not known.")
	}
	s.put("chip_level", float64(c.Level.Value), "The chip's level, from 0 (NormalNPU) to 9 (ManuallySeparateNPU).")
	s.put("chip_network_level", float64(c.NetworkLevel.Value), "The level of the chip's network, on the same scale.")
	s.flag("chip_isolated", c.IsolationID != "", "Whether the chip is isolated.")
	s.flag("chip_present", !c.Absent, "Whether the driver lists the chip.")
	s.flag("chip_blind", c.Blind != "", "Whether the chip cannot be read, so that its health is the last known.")
	s.flag("chip_in_use", slices.ContainsFunc(c.Holders, func(h status.Holder) bool { return h.PID == 0 }), "Whether a pod holds the chip.")
	s.flag("chip_needs_repair", c.Repair != nil, "Whether the chip needs a person: it will not come back by itself.")
	s.flag("chip_resetting", c.State == status.Resetting, "Whether the chip is being reset, or is still locked after a reset.")
	s.flag("chip_hung", c.Hang != nil, "Whether the chip's processes have stopped working.")
	s.flag("chip_unsampled", c.Unsampled != "", "Whether a hang on the chip would go unseen, as a poll keeps failing.")
	s.put("chip_active_faults", float64(len(c.Faults)), "Fault codes that are active on the chip.")
	s.put("faults_total", float64(counted.faults), "Times that a fault came. It leaves out those in maintenance, and the drops and lost links that a reset causes.")
	s.put("faults_put_down_total", float64(counted.putDown), "Those of the chip's faults that were then not counted, as one job's error.")
	s.put("isolations_total", float64(counted.isolations), "Times that a rule or a person isolated the chip.")
	s.put("isolations_withdrawn_total", float64(counted.withdrawn), "Those of the chip's isolations that were taken back, as their faults were one job's error.")
	s.put("part_changes_total", float64(counted.parts), "Times that another part turned up in the chip's slot.")
	s.with("cause", string(c.Answer.Cause)).put("chip_cause", 1, "1 for the cause of the chip's state, as `why` tells it.")
	if !c.Answer.Returns.IsZero() {
		s.put("chip_return_timestamp_seconds", seconds(c.Answer.Returns), "When a chip that is out is offered again if it stays quiet. Absent if that is not known.")
	}
	if len(c.ContestedBy) > 0 {
		s.put("chip_contested", 1, "1 while several containers hold the chip. Absent otherwise.")
	}
	if c.Withheld != nil {
		s.with("cause", c.Withheld.Cause.String()).put("chip_withheld", 1, "1 for what keeps a chip that is not faulty from new pods. Absent if nothing does.")
	}
	if c.Release != nil && c.Release.Obstacle == status.NoObstacle {
		s.put("chip_release_timestamp_seconds", seconds(c.Release.Due), "When the chip's last escalation ends if it stays quiet, though a fault may keep it out. Absent if no release is due.")
	}
	if c.Blocked != nil {
		s.with("cause", c.Blocked.Cause.String()).put("chip_reset_blocked", 1, "1 for what keeps a faulty chip from being reset. Absent if nothing does.")
	}
	if c.Tokens != nil {
		s.put("chip_reset_tokens", float64(c.Tokens.Left), "Resets that the budget still allows the chip.")
	}
}

func configFile(s samples, file string, policy status.Policy) {
	byWarning := map[bool]float64{}
	for _, p := range policy.Problems {
		if p.File == file {
			byWarning[p.Warning]++
		}
	}
	s = s.with("file", file)
	s.flag("config_last_load_successful", byWarning[false] == 0, "Whether the file was last read without an error.")
	for kind, warning := range map[string]bool{"error": false, "warning": true} {
		s.with("kind", kind).put("config_problems", byWarning[warning], "Errors and warnings in the file as it is now.")
	}
}

func notices(s samples, policy status.Policy) {
	longest := 0
	for _, count := range policy.Notices {
		longest = max(longest, count)
	}
	s.put("notices_waiting", float64(longest), "Notices that the plugin furthest behind has yet to finish.")
	s.put("notice_plugins_unreachable", float64(len(policy.Unreached)), "Plugins that a notice did not reach, and that are being tried again.")
}

func detector(s samples, n *status.Node, d *pb.DetectorState) {
	if i := d.GetInventory(); i != nil {
		hardware := s.with("product", label(status.Of(i.GetProduct()))).with("chip_model", i.GetChipModel()).with("driver_version", i.GetDriverVersion())
		hardware.put("node_info", 1, "1, with the node's hardware as labels.")
		s.put("chips_expected", float64(len(i.GetChips())+int(i.GetMissingChips())), "Chips that the driver counts, whether or not they answer.")
		s.put("chips_missing", float64(i.GetMissingChips()), "Chips that the driver counts, and that have not answered since the node started.")
	}
	s.flag("driver_blind", n.Blind != "", "Whether the driver does not answer, so that no chip can be read.")
	if t := n.Topology; t != nil {
		s.flag("rank_addresses_missing", len(t.Lacks) > 0, "Whether rank tables would lack addresses of an A5 node's chips.")
	}
	s.flag("driver_polling_only", n.PollingOnly != "", "Whether the driver sends no events, so that short faults may be missed.")
	s.put("driver_events_discarded_total", float64(d.GetDiscardedEvents()), "Events from the driver that the detector's limits made it discard.")
}

func resetter(s samples, r status.Resets) {
	for _, mode := range status.Values[pb.ResetMode]() {
		s.with("mode", label(mode)).flag("reset_mode", mode == r.Mode, "1 for the mode that the resetter is in, and 0 for the others.")
	}
	s.flag("reset_paused", r.Pause != nil, "Whether an operator has paused resets.")
	s.put("reset_orders_waiting", float64(len(r.Orders)), "Resets that people have asked for, and that have not started.")
	s.put("resets_deferred", float64(len(r.Deferrals)), "Groups whose reset a plugin has put off, and has not let through since.")
	reboots(s, r.Reboots)
	if r.Tokens != nil {
		s.put("node_reset_tokens", float64(r.Tokens.Left), "Resets that the budget still allows the node. Absent if it has no cap.")
	}
}

func cmwriter(s samples, w *pb.CmwriterState) {
	s.put("configmap_write_failures_total", float64(w.GetFailedWrites()), "Writes of the device-info ConfigMap that failed.")
	if written := w.GetWritten(); written != nil {
		s.put("configmap_last_write_timestamp_seconds", float64(written.GetWallNanos())/1e9, "When the device-info ConfigMap was last written.")
	}
	dropped := map[pb.EventClass]uint64{}
	for _, drops := range w.GetDroppedEvents() {
		dropped[drops.GetClass()] = drops.GetCount()
	}
	for _, class := range status.Values[pb.EventClass]() {
		s.with("class", label(class)).put("kubernetes_events_dropped_total", float64(dropped[class.Value]), "Kubernetes Events that were never sent.")
	}
}
