package core

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/unit"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// This file serves a request for AI cores, for which Volcano has chosen a vNPU to make, or whole chips.

// maxTemplate is longer than the name of any template.
const maxTemplate = 32

// ReadChoice reads Volcano's annotation: a physical id and a template as in `0-vir02`, or physical ids as in `0,1`.
func ReadChoice(choice string) (chips []uint32, template string, err error) {
	numbers, template, split := strings.Cut(choice, "-")
	for number := range strings.SplitSeq(numbers, ",") {
		id, ok := npu.ParseChipNumber(number)
		if !ok || slices.Contains(chips, uint32(id)) || split && (len(chips) > 0 || template == "" || len(template) > maxTemplate) {
			return nil, "", fmt.Errorf("its annotation %s is %.60q: use a chip and a template as in 0-vir02, or distinct chips as in 0,1", unit.CoreResource, choice)
		}
		chips = append(chips, uint32(id))
	}
	return chips, template, nil
}

// TakeOrder takes the pod out of the line, and says what is wrong with Volcano's choice for so many cores.
// kubelet offers only devices that it has taken back, so they no longer speak for an older vNPU.
func (l *Ledger) TakeOrder(devices []unit.ID, pod *Pod) error {
	l.PassOver(pod)
	asked := setOf(devices)
	for _, s := range l.mem.Splits {
		if slices.ContainsFunc(s.GetDevices(), func(d uint32) bool { return asked[unit.ID(d)] }) {
			s.Devices = nil
		}
	}
	if flaw := pod.GetCores().GetFlaw(); flaw != "" {
		return errors.New(flaw)
	}
	if err := l.checkSize(pod, len(devices)); err != nil {
		return err
	}
	for _, chip := range pod.GetChosen() {
		if err := l.refusal(chip); err != nil {
			return err
		}
	}
	return nil
}

func (l *Ledger) checkSize(pod *Pod, cores int) error {
	product, name := l.Inventory().GetProduct(), pod.GetCores().GetTemplate()
	t, known := unit.FindTemplate(product, name)
	switch chips, each := len(pod.GetChosen()), int(l.Inventory().GetAiCores()); {
	case name == "" && cores != chips*each:
		return fmt.Errorf("it asks for %d AI cores, and the whole chips %v have %d", cores, pod.GetChosen(), chips*each)
	case name == "":
	case !known:
		return fmt.Errorf("%q is not a template of these chips: use one of %s", name,
			strings.Join(pick.Each(unit.Templates(product), func(t unit.Template) string { return t.Name }), ", "))
	case cores != t.Cores:
		return fmt.Errorf("it asks for %d AI cores, and the template %s has %d", cores, name, t.Cores)
	}
	return nil
}

// GrantCores gives a pod the chips of its order, which must just have been surveyed. For a vNPU it
// also records the intent, which must be saved before the driver is asked, and then ended by
// [Ledger.Made], [Ledger.NotMade] or [Ledger.NotAsked].
func (l *Ledger) GrantCores(now stamp.Stamp, devices []unit.ID, pod *Pod) (chips []*pb.Chip, intent *Split, err error) {
	template := pod.GetCores().GetTemplate()
	for _, chip := range pod.GetChosen() {
		if template == "" && len(l.vnpusOf(chip))+len(l.splitsOf(chip)) > 0 {
			return nil, nil, fmt.Errorf("%s %w: it is split into vNPUs", l.name(chip), ErrTaken)
		}
		if p := l.bereft(chip); template != "" && p != nil {
			return nil, nil, fmt.Errorf("%s %w by %s, whose vNPU %d is gone, and which would get any new one of that id: delete that pod",
				l.name(chip), ErrTaken, p.GetName(), p.GetCores().GetVnpu())
		}
		if holder := l.wholeHolder(chip, devices); template != "" && holder != "" {
			return nil, nil, fmt.Errorf("%s %w by %s, which has all of it", l.name(chip), ErrTaken, holder)
		}
	}
	if chips, err = l.GrantChosen(now, devices, pod); err != nil || template == "" {
		return chips, nil, err
	}
	chip, recipient := chips[0].GetId(), l.recipient(pod)
	intent = &Split{
		Chip: chip, Template: template, Pod: recipient.GetName(), Uid: recipient.GetUid(), Devices: pick.As[uint32](devices),
		Asked: now.Proto(), Before: pick.Each(l.vnpusOf(chip), (*pb.Vnpu).GetId),
	}
	l.mem.Splits = append(l.mem.Splits, intent)
	return chips, intent, nil
}

// recipient is the pod that kubelet most likely asks for on this one's turn: see [Ledger.owesTurn].
func (l *Ledger) recipient(turn *Pod) *Pod {
	return cmp.Or(pick.First(l.mem.Pods, func(p *Pod) bool {
		return l.admitted(turn) && l.hadTurn(p) && !l.admitted(p) && !p.GetLeaving() && l.demand(p) == l.demand(turn)
	}), turn)
}

// bereft returns a pod whose vNPU the chip has lost. kubelet still starts its containers with that id.
func (l *Ledger) bereft(chip uint32) *Pod {
	return pick.First(l.mem.Pods, func(p *Pod) bool {
		its := &pb.Vnpu{Id: p.GetCores().GetVnpu()}
		return annotatedWith(p, chip, its) && l.admitted(p) && !p.GetLeaving() &&
			!slices.ContainsFunc(l.vnpusOf(chip), func(v *pb.Vnpu) bool { return sameID(v, its) })
	})
}

// wholeHolder names the pod that has every core of the chip, even one that is leaving. It is empty if none has.
func (l *Ledger) wholeHolder(chip uint32, takenBack []unit.ID) string {
	free, cores := setOf(takenBack), map[string]uint32{}
	for _, h := range l.mem.Holdings {
		if h.Chip == nil || h.GetChip() != chip || free[unit.ID(h.GetDevice())] {
			continue
		}
		if cores[h.GetPod()]++; cores[h.GetPod()] == l.Inventory().GetAiCores() {
			return h.GetPod()
		}
	}
	return ""
}

// Made records the driver's answer, which must be saved before kubelet is told of the vNPU. It may be repeated.
func (l *Ledger) Made(intent *Split, v *pb.Vnpu) {
	chip := intent.GetChip()
	l.disown(func(s *Split) bool { return s == intent || s.GetChip() == chip && sameID(s.GetVnpu(), v) })
	intent.Vnpu, intent.Before = v, nil
	l.mem.Splits = append(l.mem.Splits, intent)
	l.surveyOf(chip).put(v.GetId(), v)
}

// MadeUnwanted records a vNPU whose request has failed, so that it is destroyed. An answer that outlasts its intent proves nothing.
func (l *Ledger) MadeUnwanted(intent *Split, v *pb.Vnpu) {
	if slices.Contains(l.mem.Splits, intent) {
		l.Made(intent, v)
	}
	l.NotMade(intent, true)
}

// NotMade says that the request has failed, though the vNPU may exist. If the call is not over, it may yet come to.
func (l *Ledger) NotMade(intent *Split, over bool) {
	l.Revoke(pick.As[unit.ID](intent.GetDevices()))
	if intent.Devices = nil; over {
		intent.Pod, intent.Uid = "", ""
	}
	l.surveyOf(intent.GetChip()).urgent = true
}

// NotAsked takes back an intent that never reached the driver.
func (l *Ledger) NotAsked(intent *Split) {
	l.Revoke(pick.As[unit.ID](intent.GetDevices()))
	l.disown(func(s *Split) bool { return s == intent })
}

// coresName is what stands behind a pod's core, for `huawei.com/AscendReal`. It is empty for a vNPU that is not on record.
func (l *Ledger) coresName(h *holding, cores int) (name string, virtual bool) {
	if cores >= int(l.Inventory().GetAiCores()) {
		return npu.Name(l.Inventory(), npu.ChipID(h.GetChip())), false
	}
	s := pick.First(l.splitsOf(h.GetChip()), func(s *Split) bool { return s.Vnpu != nil && slices.Contains(s.GetDevices(), h.GetDevice()) })
	if s == nil {
		return "", true
	}
	return fmt.Sprintf("%s_%d", l.vnpuName(s.GetChip(), s.GetVnpu()), s.GetVnpu().GetGroup()), true
}
