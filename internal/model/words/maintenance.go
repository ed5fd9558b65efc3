package words

import (
	"time"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Maintained words the chips of a maintenance, which with none is for the whole node.
func (l Lang) Maintained(chips, except []uint32) string {
	switch {
	case len(chips) > 0:
		return l.Chips(pick.As[npu.ChipID](chips))
	case len(except) > 0:
		return l.F("the whole node but %s", l.Chips(pick.As[npu.ChipID](except)))
	}
	return l.T("the whole node")
}

// Maintenance words the beginning or the end of one.
func (l Lang) Maintenance(changed *pb.MaintenanceChanged) string {
	o := changed.GetOrder()
	m, chips := o.GetMaintenance(), l.Maintained(o.GetChips(), o.GetExcept())
	length := l.Duration(time.Duration(m.GetUntilMs()-m.GetSinceMs()) * time.Millisecond)
	switch {
	case changed.GetEndedBy() != "":
		return l.F("maintenance of %s was ended by %s", chips, changed.GetEndedBy())
	case changed.GetEnded():
		return l.F("maintenance of %s ended, as its time was over", chips)
	case changed.GetAdopted():
		return l.Because(l.F("maintenance of %s by %s goes on, as the ConfigMap said", chips, m.GetWho()), m.GetWhy())
	}
	return l.Because(l.F("maintenance of %s was begun by %s for %s", chips, m.GetWho(), length), m.GetWhy())
}
