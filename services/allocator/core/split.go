package core

import (
	"slices"

	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/unit"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// This file says which vNPUs are ours, and which of those may be destroyed.
//
// A vNPU bears no mark of its maker, and the driver gives an id again as soon as it is free. So a record is
// made only of the driver's own answer, and dropped whenever its vNPU may have gone unseen: at a reset, after a call
// to destroy it that had no answer, when a survey lacks it, and at a reboot unless its pod keeps it.

// Split is a vNPU that we made. With no Vnpu it is an intent: a call that makes or destroys one has no known outcome.
type Split = pb.AllocatorMemory_Split

// intentLife is how long a call with no known outcome keeps its chip busy.
const intentLife = GrantLife

// stillInUse is why a vNPU stays that the books call unused, and a fresher source does not.
const stillInUse = string(words.Msg("it is still in use"))

func (l *Ledger) splitsOf(chip uint32) []*Split {
	return pick.All(l.mem.Splits, func(s *Split) bool { return s.GetChip() == chip })
}

func (l *Ledger) disown(lost func(*Split) bool) { l.mem.Splits = slices.DeleteFunc(l.mem.Splits, lost) }

func sameID(a, b *pb.Vnpu) bool { return a != nil && b != nil && a.GetId() == b.GetId() }

func sameVNPU(a, b *pb.Vnpu) bool {
	return sameID(a, b) && a.GetTemplate() == b.GetTemplate() && a.GetGroup() == b.GetGroup()
}

// expireSplits drops the intents that nothing has settled in time, and the records of an earlier boot that no pod wants.
// Such a record passes into this boot once the driver has shown its vNPU, and the API server its pod.
func (l *Ledger) expireSplits(now stamp.Stamp) {
	l.disown(func(s *Split) bool {
		asked := stamp.From(s.GetAsked())
		if s.Vnpu == nil {
			return now.Until(asked.Add(intentLife)) == 0
		}
		return asked.Boot != now.Boot && !wanted(s, l.mem.Pods)
	})
	for _, s := range l.mem.Splits {
		if last := l.surveys[s.GetChip()]; s.GetAsked().GetBootId() != now.Boot && l.apiLive && last != nil && !last.failed {
			s.Asked = now.Proto()
		}
	}
}

// surrender forgets the vNPUs of chips that may be reset from now on.
func (l *Ledger) surrender(chips []uint32) {
	l.disown(func(s *Split) bool { return slices.Contains(chips, s.GetChip()) })
	for _, chip := range chips {
		delete(l.surveys, chip)
	}
}

// settle compares a chip's records with what it has. A vNPU that only fits an intent may be a person's, and is never taken.
// An intent that still has its pod may yet be answered.
func (l *Ledger) settle(chip uint32, has []*pb.Vnpu) {
	l.disown(func(s *Split) bool {
		if s.Vnpu == nil {
			return s.GetChip() == chip && s.GetPod() == ""
		}
		return s.GetChip() == chip && !slices.ContainsFunc(has, func(v *pb.Vnpu) bool { return sameVNPU(v, s.GetVnpu()) })
	})
}

func (l *Ledger) record(chip uint32, v *pb.Vnpu) *Split {
	return pick.First(l.mem.Splits, func(s *Split) bool { return s.GetChip() == chip && sameVNPU(s.GetVnpu(), v) })
}

// followSplits notes which pod has each vNPU. kubelet may have asked for another than the one whose turn it was.
func (l *Ledger) followSplits(listing Listing) {
	for _, s := range l.mem.Splits {
		if s.Vnpu == nil || len(s.GetDevices()) == 0 {
			continue
		}
		for pod, devices := range listing {
			if pod != s.GetPod() && slices.Contains(devices, unit.ID(s.GetDevices()[0])) {
				s.Pod, s.Uid = pod, l.pod(pod).GetUid()
			}
		}
	}
}

// annotatedWith reports whether the pod's `huawei.com/AscendReal` is that vNPU.
func annotatedWith(p *Pod, chip uint32, v *pb.Vnpu) bool {
	return p.GetCores() != nil && p.GetCores().Vnpu != nil && p.GetCores().GetVnpu() == v.GetId() && slices.Contains(p.GetReal(), chip)
}

// wanted reports whether one of the pods was given the vNPU, or says that it was.
func wanted(s *Split, pods []*Pod) bool {
	return slices.ContainsFunc(pods, func(p *Pod) bool {
		return p.GetName() == s.GetPod() && (s.GetUid() == "" || s.GetUid() == p.GetUid()) || annotatedWith(p, s.GetChip(), s.GetVnpu())
	})
}

// unused reports whether the books rule out a pod for the vNPU. A grant covers the time until kubelet lists it.
func (l *Ledger) unused(s *Split) bool {
	if s.Vnpu == nil || wanted(s, l.mem.Pods) {
		return false
	}
	return s.GetPod() == "" || l.kubeletAsked && l.kubeletErr == "" &&
		!slices.ContainsFunc(l.mem.Holdings, func(h *holding) bool { return slices.Contains(s.GetDevices(), h.GetDevice()) }) &&
		!slices.ContainsFunc(l.mem.Grants, func(g *grant) bool { return slices.Contains(s.GetDevices(), g.GetDevice()) })
}

// Doom picks an unused vNPU of a chip that has just been surveyed, and turns its record into an intent. That must be
// saved before the driver is asked, and then ended by [Ledger.Destroyed] or [Ledger.NotDestroyed].
// It returns nil if none is left to try.
// The pods are those that the API server has just listed, as the watch may lag; unlisted is why it did not.
func (l *Ledger) Doom(now stamp.Stamp, chip uint32, pods []*Pod, unlisted error) (intent *Split, v *pb.Vnpu) {
	l.expireSplits(now)
	survey := l.surveyOf(chip)
	for _, s := range l.splitsOf(chip) {
		switch v := s.GetVnpu(); {
		case !l.unused(s), slices.Contains(survey.doomed, v.GetId()):
		case slices.Contains(survey.used, v.GetId()), wanted(s, pods):
			s.Stuck = stillInUse
		case unlisted != nil && s.GetPod() != "":
			s.Stuck = words.Save("the API server does not say whether its pod has ended")
		default:
			others := pick.All(survey.vnpus, func(other *pb.Vnpu) bool { return !sameID(other, v) })
			s.Vnpu, s.Before, s.Asked = nil, pick.Each(others, (*pb.Vnpu).GetId), now.Proto()
			s.Pod, s.Uid, s.Devices = "", "", nil
			survey.doomed = append(survey.doomed, v.GetId())
			return s, v
		}
	}
	return nil, nil
}

// NotDestroyed records a failure. If the call had no answer, a vNPU of that id may be a new one, so it is ours no more.
func (l *Ledger) NotDestroyed(intent *Split, v *pb.Vnpu, failure error, unanswered bool) {
	if intent.Stuck = clip(failure); !unanswered {
		intent.Vnpu, intent.Before = v, nil
	}
}

// Destroyed records that the driver has done it.
func (l *Ledger) Destroyed(intent *Split, v *pb.Vnpu) {
	l.disown(func(s *Split) bool { return s == intent })
	l.surveyOf(intent.GetChip()).put(v.GetId(), nil)
}

// holdSplits names the vNPU behind each holder's cores. A chip stays busy until its vNPU has been destroyed,
// so that no reset comes between, but not once that has failed: a reset may be what the chip needs.
func (l *Ledger) holdSplits(holders []*pb.Holder) []*pb.Holder {
	for _, h := range holders {
		if _, isCore := unit.ParseCore(h.GetUnit(), 0); !isCore {
			continue
		}
		pod := l.pod(h.GetPod())
		v := pick.First(l.splitsOf(h.GetChip()), func(s *Split) bool { return s.GetPod() == h.GetPod() }).GetVnpu()
		if v == nil {
			v = pick.First(l.vnpusOf(h.GetChip()), func(v *pb.Vnpu) bool { return annotatedWith(pod, h.GetChip(), v) })
		}
		if v != nil {
			h.Unit = l.vnpuName(h.GetChip(), v)
		} else if h.GetUnits() == l.Inventory().GetAiCores() {
			h.Unit, h.Units = "", 0
		}
	}
	for _, s := range l.mem.Splits {
		failed := s.GetStuck() != "" && s.GetStuck() != stillInUse && (s.Vnpu == nil || l.unused(s))
		if !failed && !slices.ContainsFunc(holders, func(h *pb.Holder) bool { return h.GetChip() == s.GetChip() }) {
			holders = append(holders, &pb.Holder{Chip: s.GetChip()})
		}
	}
	return holders
}
