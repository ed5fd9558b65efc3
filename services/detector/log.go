package detector

import (
	"slices"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/detector/core"
)

// maxLogged bounds the log lines for the events of one message. The journal has them all.
const maxLogged = core.MaxBatch

// log says what a report changes. It must come before the report's state is kept.
func (s *service) log(r core.Report) {
	log := s.sh.Log
	name := func(chip uint32) string { return npu.Name(r.State.GetInventory(), npu.ChipID(chip)) }
	if inv := r.Inventory; inv != nil {
		log.Info("inventory", "product", inv.GetProduct(), "model", inv.GetChipModel(), "chips", len(inv.GetChips()), "partial", inv.GetPartial())
		if why := inv.GetOffering().GetRefused(); why != "" {
			log.Error("no chip is offered, and faults are still handled", "cause", why)
		} else if why := inv.GetOffering().GetIgnored(); why != "" {
			log.Warn("the chips are offered whole", "cause", why)
		}
		if missing := inv.GetMissingChips(); missing > 0 {
			log.Warn("the driver counts chips that do not answer", "missing", missing, "overdue", inv.GetMissingOverdue())
		}
	}
	if b := r.Blindness; b != nil {
		was := s.saved.GetBlindness()
		if b.GetDriver() != "" {
			log.Error("the driver is out of reach, so no fault can be seen; run \"npuguard doctor\"", "cause", b.GetDriver())
		} else if len(b.GetChips()) == 0 && (was.GetDriver() != "" || len(was.GetChips()) > 0) {
			log.Info("every chip can be read again")
		}
		for _, c := range b.GetChips() {
			if !slices.ContainsFunc(was.GetChips(), func(old *pb.Blindness_Chip) bool { return old.GetChip() == c.GetChip() }) {
				log.Warn("cannot read a chip", "chip", name(c.GetChip()), "cause", c.GetCause())
			}
		}
	}
	if cause := r.State.GetPollingOnly(); cause != "" && cause != s.saved.GetPollingOnly() {
		log.Warn("no fault events arrive, so faults are found by polling alone", "cause", cause)
	} else if cause == "" && s.saved.GetPollingOnly() != "" {
		log.Info("fault events arrive again")
	}
	s.logContests(r.State.GetContests(), name)
	if n := r.State.GetDiscardedEvents() - s.saved.GetDiscardedEvents(); n > 0 {
		log.Error("discarded events of a chip that reports too many different codes", "events", n, "limit", core.MaxCodes)
	}
	for _, gone := range r.VNPUsGone {
		log.Warn(words.Lang{}.VNPUsGone(gone), "chip", gone.GetChipName())
	}
	s.logSwitches(r.Switches)
}

// logEvents comes once they are on their way, so that it holds no fault up.
func (s *service) logEvents(inventory *pb.Inventory, events []*pb.FaultEvent) {
	log := s.sh.Log
	for _, e := range events[:min(len(events), maxLogged)] {
		log.Info("fault", "chip", npu.Name(inventory, npu.ChipID(e.GetChip())), "code", npu.Code(e.GetCode()).String(), "assertion", e.GetAssertion(),
			"severity", e.GetSeverity(), "source", e.GetSource(), "repeats", e.GetRepeats())
	}
	if len(events) > maxLogged {
		log.Info("further fault events are in the journal", "events", len(events)-maxLogged)
	}
}
