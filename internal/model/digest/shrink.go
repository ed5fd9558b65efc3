package digest

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/npuguard/npuguard/internal/model/answer"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/offer"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// drafts gives one digest again and again, smaller each time. Each has every chip with its state, and the last fits [MaxBytes].
func (s Source) drafts() iter.Seq[*pb.Digest] {
	return func(yield func(*pb.Digest) bool) {
		d := s.whole()
		if !yield(d) {
			return
		}
		if dropChineseAdvice(d) && !yield(d) {
			return
		}
		if shorten(d, pb.Digest_LOSS_HISTORY, 4, 256); !yield(d) {
			return
		}
		if shorten(d, pb.Digest_LOSS_EVIDENCE, 1, 96); !yield(d) {
			return
		}
		// The chips that are out keep their causes longest.
		node := s.answers()
		var told []uint32
		for _, h := range s.Health.GetChips() {
			if node.For(h).Out {
				told = append(told, h.GetChip().GetId())
			}
		}
		for strip(d, told, node.Withheld); yield(d) && len(told) > 0; strip(d, told, node.Withheld) {
			told = told[:len(told)*2/3]
		}
	}
}

// dropChineseAdvice reports whether there was any. That is no loss, as the English says the same.
func dropChineseAdvice(d *pb.Digest) (dropped bool) {
	for _, e := range d.GetUpgrader().GetGlossary().GetEntries() {
		dropped, e.AdviceZh = dropped || e.GetAdviceZh() != "", ""
	}
	return dropped
}

// shorten drops the chips' past, and cuts each list to so many entries and each text to so many bytes.
func shorten(d *pb.Digest, loss pb.Digest_Loss, entries, bytes int) {
	u, r := d.GetUpgrader(), d.GetResetter()
	d.Loss, d.Plugins = loss, head(d.GetPlugins(), 8*entries)
	health := u.GetHealth()
	health.Unread = head(health.GetUnread(), entries)
	if health.GetCheckers() != nil {
		health.Checkers.Plugins = head(health.GetCheckers().GetPlugins(), entries)
	}
	for _, h := range health.GetChips() {
		shortenChip(h, entries)
	}
	named := namedCodes(health.GetChips())
	keepRules(d, named)
	u.Glossary = wordsOf(u.GetGlossary(), named)
	for _, e := range u.GetGlossary().GetEntries() {
		e.Advice, e.AdviceZh = "", ""
	}
	if u.GetPolicy() != nil {
		u.Policy.Problems = head(u.GetPolicy().GetProblems(), 1)
	}
	if v := u.GetSwitches(); v != nil {
		v.Faults, v.CutOff = head(v.GetFaults(), entries), head(v.GetCutOff(), 16)
	}
	if usage := d.GetAllocator().GetUsage(); usage != nil {
		count := map[uint32]int{}
		usage.Holders = slices.DeleteFunc(usage.Holders, func(h *pb.Holder) bool {
			count[h.GetChip()]++
			h.OtherUnits = nil
			return count[h.GetChip()] > entries
		})
	}
	for _, b := range r.GetBlocked() {
		b.Holders = head(b.GetHolders(), entries-1)
	}
	for _, drain := range r.GetDrains() {
		drain.Evicted, drain.Obstacles = head(drain.GetEvicted(), entries), head(drain.GetObstacles(), entries)
	}
	if r != nil {
		r.Steps = pick.Last(r.GetSteps(), 1)
	}
	walk(d.ProtoReflect(), func(m protoreflect.Message, field protoreflect.FieldDescriptor, value protoreflect.Value) {
		clipped := func(v protoreflect.Value) protoreflect.Value {
			return protoreflect.ValueOfString(words.Clip(v.String(), bytes))
		}
		switch {
		case field.Kind() != protoreflect.StringKind:
		case field.IsList():
			for i := range value.List().Len() {
				value.List().Set(i, clipped(value.List().Get(i)))
			}
		default:
			m.Set(field, clipped(value))
		}
	})
}

// shortenChip keeps first what the chip's answer and its next step rest on.
func shortenChip(h *pb.ChipHealth, entries int) {
	longest, outlook := npu.Longest(h, pick.All(h.GetReasons(), answer.KeepsOut))
	h.Reasons = best(h.GetReasons(), entries, func(a, b *pb.Reason) int {
		return cmp.Or(before(a == longest, b == longest), before(npu.ByPerson(a.GetWho()), npu.ByPerson(b.GetWho())),
			before(a.GetForGood(), b.GetForGood()), b.GetLevel().Compare(a.GetLevel()))
	})
	keepsOut := func(f *pb.Fault) bool { return npu.Code(f.GetCode()).KeepsOut(f.GetLevel()) }
	h.Faults = best(h.GetFaults(), entries, func(a, b *pb.Fault) int {
		return cmp.Or(before(keepsOut(a), keepsOut(b)), b.GetLevel().Compare(a.GetLevel()),
			before(a.GetSpelling() == outlook.GetFault(), b.GetSpelling() == outlook.GetFault()))
	})
	for _, r := range h.GetReasons() {
		last := pick.Last(r.GetOccurrencesMs(), 1)
		r.EarlierOccurrences, r.OccurrencesMs = r.GetEarlierOccurrences()+uint32(len(r.GetOccurrencesMs())-len(last)), last
	}
	h.Progress, h.Flapping, h.LastCheck = nil, nil, nil
	if h.Releases = pick.Last(h.GetReleases(), 1); len(h.GetFaults()) == 0 { // a fault's wait counts from the last release
		h.Releases = nil
	}
	for _, release := range h.GetReleases() {
		was := release.GetReason()
		release.Reason = &pb.Reason{Code: was.GetCode(), Level: was.GetLevel(), Kind: was.GetKind()}
	}
	if h.GetHeldBack() != nil {
		h.HeldBack.OccurrencesMs = nil
	}
	if h.GetLife() != nil {
		h.Life.Causes = nil
	}
	if h.GetTenure() != nil {
		h.Tenure.LeftCodes, h.Tenure.BroughtCodes = nil, nil
	}
	if h.GetWear().GetRetiredPages() < npu.ReplacePages {
		h.Wear = nil
	}
}

// best returns the first few by an order, in the order that they had.
func best[T comparable](list []T, count int, order func(a, b T) int) []T {
	first := head(slices.SortedStableFunc(slices.Values(list), order), count)
	return pick.All(list, func(entry T) bool { return slices.Contains(first, entry) })
}

// before sorts true first.
func before(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// strip leaves each chip but those that are told of with its state alone.
func strip(d *pb.Digest, told []uint32, withheld map[npu.ChipID]offer.Why) {
	u := d.GetUpgrader()
	bare := func(chip uint32) bool { return !slices.Contains(told, chip) }
	d.Loss, d.Bare, d.Doubts = pb.Digest_LOSS_CAUSES, nil, nil
	chips := u.GetHealth().GetChips()
	for i, h := range chips {
		id := h.GetChip().GetId()
		// A doubt stands for whatever withholds the chip, as that may be a bare chip's drain.
		why, out := withheld[npu.ChipID(id)]
		if bare(id) {
			chips[i], d.Bare, why.Detail = state(h), append(d.Bare, id), ""
		}
		if out {
			d.Doubts = append(d.Doubts, &pb.Doubt{Chip: id, Cause: why.Cause, Withheld: true, Detail: words.Clip(why.Detail, 96)})
		}
	}
	named := namedCodes(chips)
	keepRules(d, named)
	u.Glossary = wordsOf(u.GetGlossary(), named)
	if a := d.GetAllocator(); a != nil {
		a.Usage.Holders, a.Roomy = without(a.GetUsage().GetHolders(), bare), slices.DeleteFunc(a.Roomy, bare)
	}
	if r := d.GetResetter(); r != nil {
		r.Blocked, r.Repairs, r.Drains = without(r.Blocked, bare), without(r.Repairs, bare), without(r.Drains, bare)
		r.Orders, r.Checks = without(r.Orders, bare), without(r.Checks, bare)
		r.Deferrals = slices.DeleteFunc(r.Deferrals, func(put *pb.Deferral) bool {
			return !slices.ContainsFunc(put.GetGroup(), func(chip uint32) bool { return !bare(chip) })
		})
		maps.DeleteFunc(r.GetBudget().GetChips(), func(chip uint32, _ *pb.ResetBudget_Tokens) bool { return bare(chip) })
		if len(told) == 0 {
			r.Current, r.Last, r.Reboots = nil, nil, nil
		}
	}
}

func without[T interface{ GetChip() uint32 }](list []T, bare func(uint32) bool) []T {
	return slices.DeleteFunc(list, func(entry T) bool { return bare(entry.GetChip()) })
}

// state keeps one byte of a text that matters only by being there.
func state(h *pb.ChipHealth) *pb.ChipHealth {
	mark := func(text string) string { return "?"[:min(len(text), 1)] }
	return &pb.ChipHealth{
		Chip: &pb.Chip{Id: h.GetChip().GetId()}, Unhealthy: h.GetUnhealthy(), Level: h.GetLevel(), NetworkUnhealthy: h.GetNetworkUnhealthy(),
		Absent: h.GetAbsent(), IsolationId: mark(h.GetIsolationId()), Blind: mark(h.GetBlind()),
	}
}
