package core

import (
	"slices"

	"github.com/npuguard/npuguard/internal/model/npu"
)

// OutFor returns the code that keeps a chip out of service now: that of an isolation, else of another harmful reason, else of a harmful fault.
// It is 0 if there is none, as when a person has isolated the chip, or it only waits for a check.
func (u *Upgrader) OutFor(id npu.ChipID) npu.Code {
	c := u.find(id)
	if c == nil {
		return 0
	}
	if i := slices.IndexFunc(c.reasons, func(r *reason) bool { return r.level == isolated }); i >= 0 {
		return c.reasons[i].code
	}
	inUse := slices.Contains(u.inUse, c.info.GetId())
	for _, r := range c.reasons {
		if !r.code.Network() && r.code.Harms(r.level, inUse) {
			return r.code
		}
	}
	for _, t := range c.tracks {
		if t.active && !t.code.Network() && t.code.Harms(u.rules.level(t.code, t.severity), inUse) {
			return t.code
		}
	}
	return 0
}
