package core

import (
	"cmp"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// The slot is the address of all state, and the part in it is what that state is about. When the part changes, the state
// is put away as a record, which goes to whichever slot the part turns up in. The two ends of a move may be read in
// either order, and one may never be, so a record is also copied from a slot that has yet to learn of its loss.

// leftWhy is given for the reasons that go with a part.
const leftWhy = string(words.Msg("the part has left the slot, and takes the isolation with it"))

// tenure is a part's stay in its slot: see [pb.Tenure]. States that were handed out share its lists.
type tenure struct {
	sinceMs            int64
	fromChip, fromNode string
	left, brought      []uint64
	moves              uint32
	asking, awaited    bool // see parthub.go
	loose              bool
}

func (t tenure) save() *pb.Tenure {
	saved := &pb.Tenure{
		SinceMs: t.sinceMs, FromChip: t.fromChip, FromNode: t.fromNode, LeftCodes: t.left, BroughtCodes: t.brought,
		Moves: t.moves, Asking: t.asking, Awaited: t.awaited, Loose: t.loose,
	}
	if proto.Size(saved) == 0 {
		return nil
	}
	return saved
}

func restoreTenure(t *pb.Tenure) tenure {
	return tenure{t.GetSinceMs(), t.GetFromChip(), t.GetFromNode(), t.GetLeftCodes(), t.GetBroughtCodes(), t.GetMoves(), t.GetAsking(), t.GetAwaited(), t.GetLoose()}
}

func (c *chip) part() *pb.Part { return c.info.GetPart() }

// withPart leaves the chip that is given as it is, since facts and states share it.
func withPart(info *pb.Chip, part *pb.Part) *pb.Chip {
	if proto.Equal(info.GetPart(), part) {
		return info
	}
	info = proto.CloneOf(info)
	info.Part = part
	return info
}

// is reports whether the record may be that of the slot's part.
func (c *chip) is(r *pb.PartRecord) bool {
	return npu.SamePart(c.part(), c.info.GetDeviceId(), r.GetPart(), r.GetDeviceId())
}

func (c *chip) identity() *pb.PartRecord {
	return &pb.PartRecord{Part: c.part(), DeviceId: c.info.GetDeviceId(), ChipName: c.info.GetName(), Moves: c.tenure.moves}
}

// readParts takes what the driver has said of some slots. All the parts that have gone leave before any arrives.
func (u *Upgrader) readParts(readings []*pb.PartsRead_Reading) {
	var answered, arrived []*chip
	replaced := map[*chip]bool{}
	for _, r := range readings {
		part := npu.Usable(r.GetPart())
		if !npu.Identified(part) || npu.ChipID(r.GetChip()) > npu.MaxChipID {
			continue
		}
		c := u.chip(npu.ChipID(r.GetChip()))
		answered = append(answered, c)
		if before := c.part(); u.identify(c, part) {
			arrived, replaced[c] = append(arrived, c), npu.Conflicting(before, part)
		}
	}
	for _, c := range arrived {
		// One that has only learnt its identity may be one of several that give the same.
		u.bringRecord(c, pick.All(u.chips, func(other *chip) bool {
			return !slices.Contains(answered, other) && (replaced[c] || !u.listed(other) || u.blindChip(other) != "")
		}))
	}
	u.clearDeparted()
	for _, r := range readings {
		if c := u.find(npu.ChipID(r.GetChip())); c != nil && r.GetWear() != nil {
			u.noteWear(c, r.GetWear())
		}
	}
}

// identify notes the part that is in the slot, and reports whether its record is to be looked for.
func (u *Upgrader) identify(c *chip, read *pb.Part) (arrived bool) {
	before, now := c.part(), npu.Learnt(c.part(), read)
	changed, whole := npu.OtherPart(before, read), read.GetDieId() != "" && read.GetSerial() != ""
	switch {
	case changed:
		now = read
		u.depart(c)
		u.vacate(c, now)
	case npu.Conflicting(before, read):
		// The slot keeps all that it has. But an identifier that agrees may be one that many parts share, so this may be another.
		u.depart(c)
		c.tenure.moves = 0
	case proto.Equal(before, now):
		c.tenure.loose = c.tenure.loose && !whole
		return false
	}
	c.tenure.loose = !proto.Equal(now, read)
	if c.info = withPart(c.info, now); c.tenure.moves > 0 {
		return false
	}
	if !npu.Conflicting(before, read) {
		u.undoHalfChange(c, before)
	}
	c.tenure.asking, c.tenure.awaited = true, c.tenure.awaited || changed || !c.read || !u.informed
	return true
}

// undoHalfChange follows the learning of an identifier. One that is that of the slot's last part shows that only a failed
// query made the other look like a change, as when new firmware gives new die ids. The slot ends as if both had been read at once.
func (u *Upgrader) undoHalfChange(c *chip, half *pb.Part) {
	for _, r := range slices.Backward(u.departed) {
		if r.GetChipName() != c.info.GetName() {
			continue
		}
		if npu.OtherPart(r.GetPart(), half) && !npu.OtherPart(r.GetPart(), c.part()) {
			u.takeRecord(c, r)
			c.tenure.moves = 0
		}
		return
	}
}

// vacate rids the slot of all that was its part's, but for a person's isolation.
func (u *Upgrader) vacate(c *chip, successor *pb.Part) {
	// A fault may have lasted for longer than its count. An outage may be the swap's own doing.
	lasting := pick.All(c.tracks, func(t *track) bool { return t.active && !t.excused && !t.code.Outage() })
	left := pick.Each(lasting, func(t *track) uint64 { return uint64(t.code) })
	for _, code := range codesAgainst(u.recordOf(c)) {
		if !slices.Contains(left, code) {
			left = append(left, code)
		}
	}
	for _, r := range slices.Clone(c.waiting) {
		u.dropWaiting(c, r, leftWhy)
	}
	for _, r := range c.reasons {
		if !r.byPerson() {
			u.record(c, r, &pb.Release{Kind: pb.ReleaseKind_RELEASE_KIND_SET_ASIDE, Why: leftWhy})
		}
	}
	c.reasons = pick.All(c.reasons, (*reason).byPerson)
	u.relist(c)
	// An active fault stands until the driver says that the new part lacks it, and is timed from here.
	c.tracks = pick.All(c.tracks, func(t *track) bool { return t.active || t.muted })
	for _, t := range c.tracks {
		t.occurrences, t.long = nil, nil
		t.onset.Elapsed, t.onset.Wall = max(t.onset.Elapsed, u.timeline.Latest().Elapsed), u.timeline.Latest().Wall
	}
	c.held, c.memoryError, c.hits, c.strikes, c.lostCount = nil, nil, nil, nil, 0
	c.spells, c.releases, c.wear, c.since = nil, nil, nil, u.now
	c.tenure = tenure{sinceMs: u.now.Wall.UnixMilli(), left: foremost(left, maxRecordCounts)}
	u.effects.Facts = append(u.effects.Facts, &pb.Fact{Body: &pb.Fact_PartChanged{PartChanged: &pb.PartChanged{
		Chip: c.info.GetId(), ChipName: c.info.GetName(), Before: c.part(), After: successor,
	}}})
	u.checkNewPart(c)
}

// byPerson leaves out the isolation that stands in for a part's own faults.
func (r *reason) byPerson() bool { return r.who != "" && r.who != npu.WhoOverflow }

func (u *Upgrader) noteWear(c *chip, wear *pb.Wear) {
	was, pages := c.wear.GetRetiredPages(), wear.GetRetiredPages()
	if c.wear = wear; was < npu.WarnPages && pages >= npu.WarnPages || was < npu.ReplacePages && pages >= npu.ReplacePages {
		u.tellOfPart(c, &pb.PartNews{Kind: pb.PartNews_KIND_WORN, RetiredPages: pages})
	}
}

// pinDown follows an occurrence that counts. The first of a code that was seen before a change of part tells where its cause lies.
func (u *Upgrader) pinDown(c *chip, code npu.Code) {
	other := func(have uint64) bool { return have != uint64(code) }
	followed, stayed := slices.Contains(c.tenure.brought, uint64(code)), slices.Contains(c.tenure.left, uint64(code))
	if !followed && !stayed {
		return
	}
	c.tenure.brought, c.tenure.left = pick.All(c.tenure.brought, other), pick.All(c.tenure.left, other)
	if followed != stayed { // if both parts had it, it tells nothing
		kind := map[bool]pb.PartNews_Kind{true: pb.PartNews_KIND_FOLLOWED, false: pb.PartNews_KIND_STAYED}[followed]
		u.tellOfPart(c, &pb.PartNews{Kind: kind, Spelling: cmp.Or(u.rules.spelling(code), code.String())})
	}
}

// carriedOver reports whether the open episode began under the part before, and a reading would show if this one has it too.
// No event will say so, since to the detector the code never went away.
func (u *Upgrader) carriedOver(c *chip, t *track) bool {
	return t.active && slices.Contains(c.tenure.left, uint64(t.code)) && t.since.Wall.UnixMilli() <= c.tenure.sinceMs &&
		c.visible(t.code) && !c.holds(t.code) && !u.maintained(c)
}

// countCarriedOver follows a reading that has the code active. One from before the onset may be of the old part.
func (u *Upgrader) countCarriedOver(c *chip, t *track, at stamp.Moment) {
	if u.carriedOver(c, t) && at.Elapsed > t.onset.Elapsed {
		u.pinDown(c, t.code) // even if a reset excuses the occurrence, or the chip would stay due
		u.occur(c, t, &pb.FaultEvent{Severity: t.severity}, at)
	}
}

func (u *Upgrader) tellOfPart(c *chip, news *pb.PartNews) {
	news.Chip, news.ChipName, news.Part, news.FromChip, news.FromNode = c.info.GetId(), c.info.GetName(), c.part(), c.tenure.fromChip, c.tenure.fromNode
	u.effects.Facts = append(u.effects.Facts, &pb.Fact{Body: &pb.Fact_PartNews{PartNews: news}})
}

// adoptParts adopts a ConfigMap that says which parts its entries are about. A slot that has only learnt its identity
// goes back to the ConfigMap's and is read again, so it does not matter which of the two came first.
func (u *Upgrader) adoptParts(a *pb.Adoption) {
	var again []*pb.PartsRead_Reading
	a = proto.CloneOf(a)
	for _, c := range u.chips {
		was := npu.Usable(a.GetParts()[c.info.GetId()])
		switch {
		case !npu.Conflicting(was, c.part()):
		case c.tenure.sinceMs == 0:
			again = append(again, &pb.PartsRead_Reading{Chip: c.info.GetId(), Part: c.part(), Wear: c.wear})
			c.info = withPart(c.info, was)
		case npu.OtherPart(was, c.part()): // the ConfigMap is from before a change that has been dealt with
			if found := pick.First(a.GetChips(), func(found *pb.Adoption_Chip) bool { return found.GetChip() == c.info.GetId() }); found != nil {
				found.Reasons = pick.All(found.GetReasons(), func(r *pb.Reason) bool { return reasonFrom(r).byPerson() })
				found.Listed, found.Releases = found.GetListed() && len(found.GetReasons()) > 0, nil
			}
		}
	}
	u.adopt(a)
	u.adoptChecks(a.GetChecks())
	if len(a.GetParts()) > 0 && len(a.GetParts()) <= npu.MaxChips {
		u.expected = a.GetParts()
		u.recallParts()
	}
	u.readParts(again)
}

// recallParts gives the slots the identities that a ConfigMap has kept. One waits for its slot, as it alone brings back no chip.
func (u *Upgrader) recallParts() {
	u.expected = maps.Clone(u.expected)
	maps.DeleteFunc(u.expected, func(id uint32, part *pb.Part) bool {
		c := u.find(npu.ChipID(id))
		if c != nil && !npu.Conflicting(part, c.part()) {
			c.tenure.asking = c.tenure.asking || !npu.Identified(c.part()) && npu.Identified(part) // the hub knows how often it has moved
			c.info = withPart(c.info, npu.Learnt(c.part(), npu.Usable(part)))
		}
		return c != nil || u.inventory != nil && !u.inventory.GetPartial()
	})
}
