package metrics

import (
	"slices"

	"github.com/npuguard/npuguard/internal/config/configfile"
	"github.com/npuguard/npuguard/internal/host/version"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/view/nodelink"
	"github.com/npuguard/npuguard/internal/view/status"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

type (
	view = nodelink.View
	chip = status.Chip
)

func families(e *events) []family {
	return slices.Concat(chipFamilies(e), resetFamilies(), nodeFamilies(), serviceFamilies())
}

// perChip makes a family with the chip's name as its first label.
func perChip(name, help string, read func(chip, emit), labels ...string) family {
	return newFamily(name, help, func(v view, out emit) {
		for _, c := range v.Node.Chips {
			read(c, out.under(c.Name))
		}
	}, append([]string{"chip"}, labels...)...)
}

func chipFlag(name, help string, holds func(chip) bool) family {
	return perChip(name, help, func(c chip, out emit) { out(truth(holds(c))) })
}

// goodNews is a [chipFlag] that is 1 only while the verdict is current. Bad news stands.
func goodNews(name, help string, holds func(chip) bool) family {
	return newFamily(name, help, func(v view, out emit) {
		for _, c := range v.Node.Chips {
			if !holds(c) || v.Node.Known(c) {
				out(truth(holds(c)), c.Name)
			}
		}
	}, "chip")
}

// ofDisk makes a family that is absent unless the bus answers.
func ofDisk(name, help string, read func(*status.Disk) float64) family {
	return newFamily(name, help, func(v view, out emit) {
		if v.Node.Disk != nil {
			out(read(v.Node.Disk))
		}
	})
}

// savedBy makes a family that is absent until the service has saved a snapshot.
func savedBy(r role.Role, name, help string, read func(*pb.Snapshot, emit), labels ...string) family {
	return newFamily(name, help, func(v view, out emit) {
		if s := v.Input.Snapshots[r]; s != nil {
			read(s, out)
		}
	}, labels...)
}

// nodeFlag is [savedBy] for one of the service's verdicts.
func nodeFlag(r role.Role, name, help string, holds func(status.Node) bool) family {
	return newFamily(name, help, func(v view, out emit) {
		if v.Input.Snapshots[r] != nil {
			out(truth(holds(v.Node)))
		}
	})
}

func chipFamilies(e *events) []family {
	return []family{
		goodNews("chip_healthy", "Whether the chip is healthy. Absent if that is not known. One that is draining or being reset may be, and still gets no job.", func(c chip) bool { return !c.Unhealthy }),
		goodNews("chip_network_healthy", "Whether the chip's network is healthy. Absent if that is not known.", func(c chip) bool { return !c.NetworkUnhealthy }),
		perChip("chip_withheld", "1 for what keeps a chip that is not faulty from new pods. Absent if nothing does.", func(c chip, out emit) {
			if c.Withheld != nil {
				out(1, c.Withheld.Cause.String())
			}
		}, "cause"),
		perChip("chip_level", "The chip's level, from 0 (NormalNPU) to 9 (ManuallySeparateNPU).", func(c chip, out emit) { out(float64(c.Level.Value)) }),
		perChip("chip_network_level", "The level of the chip's network, on the same scale.", func(c chip, out emit) { out(float64(c.NetworkLevel.Value)) }),
		chipFlag("chip_isolated", "Whether the chip is isolated.", func(c chip) bool { return c.IsolationID != "" }),
		chipFlag("chip_present", "Whether the driver lists the chip.", func(c chip) bool { return !c.Absent }),
		chipFlag("chip_blind", "Whether the chip cannot be read, so that its health is the last known.", func(c chip) bool { return c.Blind != "" }),
		chipFlag("chip_in_use", "Whether a pod holds the chip.", func(c chip) bool {
			return slices.ContainsFunc(c.Holders, func(h status.Holder) bool { return h.PID == 0 })
		}),
		chipFlag("chip_needs_repair", "Whether the chip needs a person: it will not come back by itself.", func(c chip) bool { return c.Repair != nil }),
		perChip("chip_active_faults", "Fault codes that are active on the chip.", func(c chip, out emit) { out(float64(len(c.Faults))) }),
		perChip("chip_release_timestamp_seconds", "When the chip's last escalation ends if it stays quiet. Absent if no release is due.", func(c chip, out emit) {
			if c.Release != nil && !c.Release.Due.IsZero() {
				out(unixSeconds(c.Release.Due))
			}
		}),
		newFamily("mass_isolation_chips", "Chips still held by a code that isolated four or more within 30 s.", func(v view, out emit) {
			if len(v.Node.Chips) == 0 {
				return
			}
			chips := 0
			for _, m := range v.Node.Mass {
				chips += m.Chips
			}
			out(float64(chips))
		}),
		perChip("faults_total", "Occurrences of faults, without the drops and lost links that a reset causes.", func(c chip, out emit) {
			out(float64(e.tally(c.ID).faults))
		}),
		perChip("isolations_total", "Times that a rule or a person isolated the chip.", func(c chip, out emit) {
			out(float64(e.tally(c.ID).isolations))
		}),
	}
}

func resetFamilies() []family {
	return []family{
		chipFlag("chip_resetting", "Whether the chip is being reset, or is still fenced after a reset.", func(c chip) bool { return c.State == status.Resetting }),
		perChip("chip_reset_blocked", "1 for what keeps a faulty chip from being reset. Absent if nothing does.", func(c chip, out emit) {
			if c.Blocked != nil {
				out(1, c.Blocked.Cause.String())
			}
		}, "cause"),
		perChip("chip_reset_tokens", "Resets that the budget still allows the chip.", func(c chip, out emit) {
			if c.Tokens != nil {
				out(float64(c.Tokens.Left))
			}
		}),
		newFamily("node_reset_tokens", "Resets that the budget still allows the node. Absent if it has no cap.", func(v view, out emit) {
			if tokens := v.Node.Resets.Tokens; tokens != nil {
				out(float64(tokens.Left))
			}
		}),
		savedBy(role.Resetter, "reset_mode", "1 for the mode that the resetter is in, and 0 for the others.", func(s *pb.Snapshot, out emit) {
			for _, mode := range status.Values[pb.ResetMode]() {
				out(truth(mode.Value == s.GetResetter().GetMode()), label(mode))
			}
		}, "mode"),
		nodeFlag(role.Resetter, "reset_paused", "Whether an operator has paused resets.", func(n status.Node) bool { return n.Resets.Pause != nil }),
	}
}

func nodeFamilies() []family {
	return []family{
		savedBy(role.Detector, "node_info", "1, with the node's hardware as labels.", func(s *pb.Snapshot, out emit) {
			if i := s.GetDetector().GetInventory(); i != nil {
				out(1, label(status.Of(i.GetProduct())), i.GetChipModel(), i.GetDriverVersion())
			}
		}, "product", "chip_model", "driver_version"),
		savedBy(role.Detector, "chips_expected", "Chips that the driver counts, whether or not they answer.", func(s *pb.Snapshot, out emit) {
			if i := s.GetDetector().GetInventory(); i != nil {
				out(float64(len(i.GetChips()) + int(i.GetMissingChips())))
			}
		}),
		savedBy(role.Detector, "chips_missing", "Chips that the driver counts, and that have not answered since the node started.", func(s *pb.Snapshot, out emit) {
			if i := s.GetDetector().GetInventory(); i != nil {
				out(float64(i.GetMissingChips()))
			}
		}),
		nodeFlag(role.Detector, "driver_blind", "Whether the driver as a whole is out of reach.", func(n status.Node) bool { return n.Blind != "" }),
		nodeFlag(role.Detector, "driver_polling_only", "Whether the driver sends no events, so that short faults may be missed.", func(n status.Node) bool { return n.PollingOnly != "" }),
		savedBy(role.Detector, "driver_events_discarded_total", "Events from the driver that the detector's limits made it discard.", func(s *pb.Snapshot, out emit) {
			out(float64(s.GetDetector().GetDiscardedEvents()))
		}),
		ofDisk("disk_full", "Whether the state directory's disk is full, so that the bus lives on its reserve.", func(d *status.Disk) float64 { return truth(d.Full) }),
		ofDisk("disk_reserve_bytes", "Room that the bus still holds in reserve.", func(d *status.Disk) float64 { return float64(d.ReserveBytes) }),
		ofDisk("disk_writable", "Whether the bus can save.", func(d *status.Disk) float64 { return truth(d.Failure == "") }),
		nodeFlag(role.Allocator, "usage_known", "Whether the allocator can tell which chips are in use.", func(n status.Node) bool { return n.UsageUnknown == "" }),
		savedBy(role.Cmwriter, "configmap_write_failures_total", "Writes of the device-info ConfigMap that failed.", func(s *pb.Snapshot, out emit) {
			out(float64(s.GetCmwriter().GetFailedWrites()))
		}),
		savedBy(role.Cmwriter, "configmap_last_write_timestamp_seconds", "When the device-info ConfigMap was last written.", func(s *pb.Snapshot, out emit) {
			if written := s.GetCmwriter().GetWritten(); written != nil {
				out(float64(written.GetWallNanos()) / 1e9)
			}
		}),
		savedBy(role.Cmwriter, "kubernetes_events_dropped_total", "Kubernetes Events that were never sent.", func(s *pb.Snapshot, out emit) {
			counts := map[pb.EventClass]uint64{}
			for _, drops := range s.GetCmwriter().GetDroppedEvents() {
				counts[drops.GetClass()] = drops.GetCount()
			}
			for _, class := range status.Values[pb.EventClass]() {
				out(float64(counts[class.Value]), label(class))
			}
		}, "class"),
		perFile("config_last_load_successful", "Whether the file was last read without an error.", func(errors, _ int, out emit) {
			out(truth(errors == 0))
		}),
		perFile("config_problems", "Errors and warnings in the file as it is now.", func(errors, warnings int, out emit) {
			out(float64(errors), "error")
			out(float64(warnings), "warning")
		}, "kind"),
	}
}

// perFile makes a family with a configuration file as its first label, for the files that have been read.
func perFile(name, help string, read func(errors, warnings int, out emit), labels ...string) family {
	return newFamily(name, help, func(v view, out emit) {
		var files []string
		if v.Node.Policy.Loaded {
			files = append(files, configfile.TableName, configfile.RulesName)
		}
		if v.Input.Snapshots[role.Hookrunner] != nil {
			files = append(files, configfile.PluginsName)
		}
		for _, file := range files {
			byWarning := map[bool]int{}
			for _, p := range v.Node.Policy.Problems {
				if p.File == file {
					byWarning[p.Warning]++
				}
			}
			read(byWarning[false], byWarning[true], out.under(file))
		}
	}, append([]string{"file"}, labels...)...)
}

// serviceFamilies says "component", since a ServiceMonitor puts a label "service" on every series.
func serviceFamilies() []family {
	flag := func(name, help string, holds func(status.Service) bool) family {
		return newFamily(name, help, func(v view, out emit) {
			for _, s := range v.Node.Services {
				if s.State != status.Unused {
					out(truth(holds(s)), string(s.Name))
				}
			}
		}, "component")
	}
	return []family{
		flag("service_up", "Whether the service answers on the bus.", func(s status.Service) bool { return !s.Stopped() }),
		flag("service_ready", "Whether the service answers, and waits for nothing.", func(s status.Service) bool { return s.State == status.Ready }),
		newFamily("build_info", "1, with the version that serves these metrics as a label.", func(_ view, out emit) { out(1, version.String()) }, "version"),
	}
}
