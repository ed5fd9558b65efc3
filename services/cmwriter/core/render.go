package core

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/offer"
	"github.com/npuguard/npuguard/internal/model/orders"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func (m *Machine) render(health *pb.Health, updateTime int64) deviceinfo.Object {
	object := m.renderNews(health, updateTime)
	object.Follow(m.target.content(), health)
	object.KeepResets(m.target.content(), m.resetter.GetLedger())
	object.KeepMaintenance(m.target.content(), m.upgrader.GetMaintenance())
	object.KeepParts(m.target.content(), health)
	object.KeepRelapses(m.target.content(), health)
	object.KeepChecks(m.target.content(), health)
	object.Annotations[deviceinfo.AnnotationWriter] = string(m.cfg.Writer)
	if m.cfg.TakesOrders {
		object.Annotations[orders.AnnotationDesk] = m.desk(updateTime).Text()
	}
	return object
}

// renderLists gives only what schedulers read, and nothing by which an edit is told.
func (m *Machine) renderLists(health *pb.Health, updateTime int64) deviceinfo.Object {
	// A name that was added is bad news already. One that was deleted stays out until that is applied.
	listed, _ := m.target.content().Listed(health) // a list that is refused adds nothing
	for _, chip := range health.GetChips() {
		chip.Unhealthy = chip.Unhealthy || listed[npu.ChipID(chip.GetChip().GetId())]
	}
	lists := m.render(health, updateTime).Data
	maps.DeleteFunc(lists, func(key, _ string) bool { return key != deviceinfo.KeyDeviceInfo && key != deviceinfo.KeySwitchInfo })
	return deviceinfo.Object{Data: lists}
}

// room is how many bytes of the ConfigMap are ours.
func (m *Machine) room() int {
	if m.target.object == nil {
		return deviceinfo.MaxBytes
	}
	return m.target.content().Room(binaryBytes(m.target.object))
}

func binaryBytes(object *corev1.ConfigMap) (sum int) {
	for _, value := range object.BinaryData {
		sum += len(value)
	}
	return sum
}

// withheld returns the physical ids of the chips that are kept from kubelet, whatever their health.
// A fence goes up before its reset begins and comes down after it, and may outlast the resetter's memory of it.
func (m *Machine) withheld() []uint32 {
	chips := slices.Clone(m.resetter.GetResetting())
	for _, fence := range m.allocator.GetFences() {
		// An allocator that has been removed never lifts its last fence.
		if left := stamp.From(fence.GetLapses()).Sub(m.now); left > 0 {
			chips = append(chips, fence.GetChips()...)
			m.wakeAt(m.now.Add(left))
		}
	}
	for id := range m.withholdings() {
		chips = append(chips, uint32(id))
	}
	return chips
}

// withholdings asks what is withheld now, and wakes for the end of a hold.
func (m *Machine) withholdings() map[npu.ChipID]offer.Why {
	if next := offer.NextLapse(m.resetter.GetDrains(), m.now); next > 0 {
		m.wakeAt(m.now.Add(next))
	}
	return offer.Withheld(m.health, m.offerDoubts(), m.resetter.GetDrains(), m.now)
}

// offerDoubts are those by which the ConfigMap withholds chips.
func (m *Machine) offerDoubts() []*pb.Doubt {
	// Only the allocator can tell that its flags do not fit.
	misfits := pick.All(m.allocator.GetDoubts(), func(d *pb.Doubt) bool { return d.GetCause() == pb.WithholdCause_WITHHOLD_CAUSE_FLAGS })
	return slices.Concat(misfits, m.state.Doubts)
}

// merge lays our entries over the mirrored object, which keeps those of others and its resourceVersion.
func (m *Machine) merge(ours deviceinfo.Object) *corev1.ConfigMap {
	object := m.target.object.DeepCopy()
	if object == nil {
		object = &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: deviceinfo.Name(m.cfg.Node), Namespace: deviceinfo.Namespace}}
	}
	object.ManagedFields = nil // which tells the server to keep them
	object.Data, object.Annotations = overlay(object.Data, ours.Data), overlay(object.Annotations, ours.Annotations)
	metav1.SetMetaDataLabel(&object.ObjectMeta, deviceinfo.ConsumerLabel, "true")
	return object
}

func holds(object *corev1.ConfigMap, want deviceinfo.Object) bool {
	return object != nil && object.Labels[deviceinfo.ConsumerLabel] == "true" &&
		len(lacking(object.Data, want.Data)) == 0 && len(lacking(object.Annotations, want.Annotations)) == 0
}

// lacking returns the entries of want that have does not hold.
func lacking(have, want map[string]string) map[string]string {
	lacks := map[string]string{}
	for key, value := range want {
		if got, ok := have[key]; !ok || got != value {
			lacks[key] = value
		}
	}
	return lacks
}

func overlay(base, top map[string]string) map[string]string {
	both := map[string]string{}
	maps.Copy(both, base)
	maps.Copy(both, top)
	return both
}
