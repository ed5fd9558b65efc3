package core

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/model/answer"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// This file finds Isolated and Released. A stay lasts from a chip's first reason that keeps it out to the end of its last.
// The journal tells of every stay, even one that began and ended while the hookrunner was down. The verdict makes up for what no fact told.

type (
	stay = pb.NoticeWatch_Stay
	hold = pb.NoticeWatch_Stay_Hold
)

func holdOf(r *pb.Reason) *hold { return &hold{Code: r.GetCode(), Kind: r.GetKind()} }

func (n *Notifier) reasonsOut(chip uint32) []*pb.Reason {
	return pick.All(npu.FindChip(n.health(), chip).GetReasons(), answer.KeepsOut)
}

func (n *Notifier) stayOf(chip uint32) *stay {
	return pick.First(n.watch().GetStays(), func(s *stay) bool { return s.GetChip().GetId() == chip })
}

// follow takes a fact of the upgrader.
func (n *Notifier) follow(f *pb.Fact) {
	w := n.watch()
	if w == nil || f.GetEpoch() == w.GetEpoch() && f.GetSerial() <= w.GetSerial() {
		return
	}
	w.Epoch, w.Serial = f.GetEpoch(), f.GetSerial()
	at := stamp.From(f.GetStamp()).Wall.UnixMilli()
	if e := f.GetEscalated(); e != nil && answer.KeepsOut(e.GetReason()) {
		s := n.stayOf(e.GetChip())
		if s == nil {
			chip := cmp.Or(npu.FindChip(n.health(), e.GetChip()).GetChip(), &pb.Chip{Id: e.GetChip(), Name: e.GetChipName()})
			s = n.beginStay(chip, e.GetReason(), at, f.GetTraceparent())
		}
		if h := holdOf(e.GetReason()); !slices.ContainsFunc(s.GetHolds(), func(o *hold) bool { return proto.Equal(h, o) }) {
			s.Holds = append(s.Holds, h)
		}
	}
	release, s := f.GetReleased().GetRelease(), n.stayOf(f.GetReleased().GetChip())
	if release == nil || s == nil {
		return
	}
	gone := func(h *hold) bool { return proto.Equal(h, holdOf(release.GetReason())) }
	// A rule that is lowered to another level which keeps the chip out releases it only on paper.
	if release.GetKind() == pb.ReleaseKind_RELEASE_KIND_POLICY_CHANGED && slices.ContainsFunc(pick.Each(n.reasonsOut(s.GetChip().GetId()), holdOf), gone) {
		return
	}
	if s.Holds = slices.DeleteFunc(s.Holds, gone); len(s.Holds) == 0 {
		n.endStay(s, release, at, f.GetTraceparent())
	}
}

// alignStays takes the stays from the verdict, when that has come as far as the facts have. The first time it tells nothing.
func (n *Notifier) alignStays() {
	w, epoch, serial := n.watch(), n.upgrader.GetEpoch(), n.upgrader.GetSerial()
	first := w == nil
	switch {
	case n.heard.GetEpoch() == epoch && n.heard.GetSerial() > serial:
		return
	case first:
		w = &pb.NoticeWatch{Epoch: epoch, Serial: serial}
		n.m.state.NoticeWatch, n.out.Changed = w, true
	case !w.GetGap() && (w.GetEpoch() != epoch || w.GetSerial() != serial):
		return
	}
	if n.health() == nil {
		return
	}
	w.Epoch, w.Serial, w.Gap = epoch, serial, false
	for _, s := range slices.Clone(w.GetStays()) {
		if id := s.GetChip().GetId(); len(n.reasonsOut(id)) == 0 {
			last := &pb.Release{TimeMs: n.now.Wall.UnixMilli()}
			for _, r := range npu.FindChip(n.health(), id).GetReleases() {
				if slices.ContainsFunc(s.GetHolds(), func(h *hold) bool { return proto.Equal(h, holdOf(r.GetReason())) }) {
					last = r
				}
			}
			n.endStay(s, last, last.GetTimeMs(), "")
		}
	}
	for _, h := range n.health().GetChips() {
		reasons, s := pick.All(h.GetReasons(), answer.KeepsOut), n.stayOf(h.GetChip().GetId())
		switch {
		case len(reasons) == 0:
			continue
		case s == nil && first:
			s = &stay{Chip: h.GetChip()}
			w.Stays = append(w.Stays, s)
		case s == nil:
			s = n.beginStay(h.GetChip(), reasons[0], reasons[0].GetUpgradeTimeMs(), "")
		}
		s.Holds = pick.Each(reasons, holdOf)
	}
}

func (n *Notifier) beginStay(chip *pb.Chip, r *pb.Reason, atMs int64, trace string) *stay {
	s := &stay{Chip: chip}
	n.watch().Stays, n.out.Changed = append(n.watch().Stays, s), true
	if r.GetAdopted() { // it began before, under another program or in a state that is lost
		return s
	}
	notice := &pb.Notice{TimeMs: atMs, Code: r.GetSpelling(), Cause: answer.Reason(words.Lang{}, r), Who: r.GetWho(), Why: r.GetWhy()}
	if len(n.reasonsOut(chip.GetId())) > 0 {
		notice.Next = nextOf(n.node().Next(npu.FindChip(n.health(), chip.GetId())))
	}
	n.tell(pb.Hook_HOOK_ISOLATED, chip, notice, trace)
	return s
}

func (n *Notifier) endStay(s *stay, r *pb.Release, atMs int64, trace string) {
	w, chip := n.watch(), s.GetChip()
	w.Stays, n.out.Changed = slices.DeleteFunc(w.Stays, func(o *stay) bool { return o == s }), true
	if key := int64(chip.GetId()); w.GetCalls()[key] == string(answer.StepRelease) {
		delete(w.Calls, key) // that call is answered, so the next is news however soon it comes
	}
	notice := &pb.Notice{
		TimeMs: atMs, Code: r.GetReason().GetSpelling(), Cause: releaseWords(r), Who: r.GetWho(), Why: r.GetWhy(), Withdrawn: r.GetWithdrawn(),
	}
	if h := npu.FindChip(n.health(), chip.GetId()); h != nil && len(n.reasonsOut(chip.GetId())) == 0 {
		notice.Next = nextOf(n.node().Next(h))
		if chip.GetPart() == nil { // otherwise it names the part that was isolated, which may have gone
			chip = h.GetChip()
		}
	}
	n.tell(pb.Hook_HOOK_RELEASED, chip, notice, trace)
}

func releaseWords(r *pb.Release) string {
	switch kind := r.GetKind(); {
	case r.GetWithdrawn():
		return words.Because("its isolation was taken back", r.GetWhy())
	case r.GetWho() != "":
		return words.Because("released by "+r.GetWho(), r.GetWhy())
	case kind == pb.ReleaseKind_RELEASE_KIND_AUTO:
		return "it stayed free of " + cmp.Or(r.GetReason().GetSpelling(), "faults") + " for long enough"
	case kind == pb.ReleaseKind_RELEASE_KIND_POLICY_CHANGED:
		return "its rule was " + answer.PolicyChange(r.GetReason())
	case kind == pb.ReleaseKind_RELEASE_KIND_SET_ASIDE:
		return "the node has another product now"
	}
	return words.Because("its isolation has ended", r.GetWhy())
}

func nextOf(x answer.Next) *pb.Notice_Next {
	if x.Step == "" {
		return nil
	}
	next := &pb.Notice_Next{Step: string(x.Step), By: string(x.By), Text: words.Clip(x.Text, maxNoticeText)}
	if !x.At.IsZero() {
		next.AtMs = x.At.UnixMilli()
	}
	return next
}
