package hub

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/record"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// The hub keeps a copy of a node's record as a head and a few parts. Each is one message on a subject of its own, and
// is replaced whole. So sending one twice does no harm, and naming the subjects bounds what a node can store.
//
// The subjects lie among those of the node's state, which every node's credential allows.
const (
	// recordCopies is how many records of one node are kept. A node that is wiped begins another.
	recordCopies = 8
	// chipParts is how many parts the chips have. On a larger node they share them.
	chipParts = 16
	// maxPartBytes bounds a message, of which partHeadroom is for all but its entries.
	maxPartBytes, partHeadroom = 512 << 10, 32 << 10
	// recordAge is how long a message stays that is not replaced.
	recordAge = 400 * 24 * time.Hour

	recordKind = "record."
	headKind   = "head"
	partKind   = "part."
)

// ErrNoRecord means that the hub was set up by a release that kept no record.
var ErrNoRecord = errors.New(`the hub keeps no record yet, only its journal: run this release's "npuguard hub init", and the nodes will send theirs`)

// Part names a part of a copy.
type Part uint32

// NodePart has the entries that are about no chip.
const NodePart Part = chipParts

// PartOf returns the part in which an entry is kept.
func PartOf(e *pb.RecordEntry) Part {
	if e.Chip == nil {
		return NodePart
	}
	return Part(e.GetChip() % chipParts)
}

func (p Part) kind() string { return partKind + strconv.Itoa(int(p)) }

func copySubject(node string, number int, kind string) string {
	return bus.Subject(bus.StateIngest, node, recordKind+strconv.Itoa(number)+"."+kind)
}

func recordSubjects() []string {
	subjects := []string{bus.Subject(bus.StateIngest, "*", recordKind+probeKind)}
	for number := range recordCopies {
		subjects = append(subjects, copySubject("*", number, headKind))
		for p := range NodePart + 1 {
			subjects = append(subjects, copySubject("*", number, p.kind()))
		}
	}
	return subjects
}

func (u *Uplink) allCopies() string { return bus.Subject(bus.StateIngest, u.node, recordKind+">") }

// storeRecord writes on condition that after is the sequence of the last message whose subject matches the pattern.
func (u *Uplink) storeRecord(ctx context.Context, pattern string, after uint64, writes ...write) (uint64, error) {
	header := expect(pattern, after)
	// The state's stream of the first release takes every subject of a node's state.
	header.Set(jetstream.ExpectedStreamHeader, recordStream)
	sequence, err := u.storeWindow(ctx, header, writes)
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok && refusal.ErrorCode == errCodeOtherStream {
		return 0, ErrNoRecord
	}
	return sequence, err
}

// errCodeOtherStream is the server's JSStreamNotMatchErr, for which the client library has no name.
const errCodeOtherStream jetstream.ErrorCode = 10060

func (u *Uplink) lastOfRecord(ctx context.Context, pattern string) (uint64, error) {
	probe := write{bus.Subject(bus.StateIngest, u.node, recordKind+probeKind), &pb.RecordPart{}, nats.Header{}}
	return refusedAt(u.storeRecord(ctx, pattern, neverLast, probe))
}

// RecordLast returns the sequence of the node's last write to any copy of its record, or 0.
func (u *Uplink) RecordLast(ctx context.Context) (uint64, error) {
	return u.lastOfRecord(ctx, u.allCopies())
}

// SpareCopy returns the copy that a new record is to take: an unused one, else one with no entries, else the oldest.
func (u *Uplink) SpareCopy(ctx context.Context) (int, error) {
	spare, least := 0, []uint64(nil)
	for number := range recordCopies {
		var worth []uint64
		for _, kind := range []string{partKind + "*", headKind} {
			last, err := u.lastOfRecord(ctx, copySubject(u.node, number, kind))
			if err != nil {
				return 0, err
			}
			worth = append(worth, last)
		}
		if slices.Max(worth) == 0 {
			return number, nil
		}
		if least == nil || slices.Compare(worth, least) < 0 {
			spare, least = number, worth
		}
	}
	return spare, nil
}

// Piece is one message of a copy: its head, or a part.
type Piece struct {
	kind    string
	message *pb.RecordPart
}

// HeadPiece returns the head.
func HeadPiece(head *pb.RecordPart) Piece { return Piece{headKind, head} }

// PartPiece returns a part, given all its entries in order of serial.
func PartPiece(p Part, recordID string, entries []*pb.RecordEntry) Piece {
	part := fit(entries)
	part.RecordId = recordID
	return Piece{p.kind(), part}
}

// Bytes returns the piece's size.
func (p Piece) Bytes() int { return proto.Size(p.message) }

// SaveRecord replaces a window of a copy's pieces, all or none, and returns the sequence of the last. It gives a
// [ConflictError] unless after is what [Uplink.RecordLast] would return, so a write that is late cannot undo a newer one.
func (u *Uplink) SaveRecord(ctx context.Context, number int, after uint64, pieces ...Piece) (uint64, error) {
	writes := make([]write, len(pieces))
	for i, p := range pieces {
		writes[i] = write{copySubject(u.node, number, p.kind), p.message, nats.Header{}}
	}
	return u.storeRecord(ctx, u.allCopies(), after, writes...)
}

// fit drops the oldest entries of whichever chip, kind and cause has the most bytes, until the rest fit in
// a message. So a flood takes only room that nothing else needs.
func fit(entries []*pb.RecordEntry) *pb.RecordPart {
	type name struct {
		place record.Place
		cause record.Cause
	}
	type pile struct {
		entries []*pb.RecordEntry
		bytes   int
	}
	size := func(e *pb.RecordEntry) int { return proto.Size(e) + 3 } // with its tag and length
	byName, total := map[name]*pile{}, 0
	var piles []*pile
	for _, e := range entries {
		key := name{record.PlaceOf(e), record.CauseOf(e)}
		if byName[key] == nil {
			byName[key] = &pile{}
			piles = append(piles, byName[key])
		}
		p, n := byName[key], size(e)
		p.entries, p.bytes, total = append(p.entries, e), p.bytes+n, total+n
	}
	part, losses := &pb.RecordPart{}, map[record.Place]*pb.RecordLoss{}
	for total > maxPartBytes-partHeadroom {
		p := slices.MaxFunc(piles, func(a, b *pile) int { return cmp.Compare(a.bytes, b.bytes) })
		e := p.entries[0]
		n, place := size(e), record.PlaceOf(e)
		p.entries, p.bytes, total = p.entries[1:], p.bytes-n, total-n
		if losses[place] == nil {
			losses[place] = &pb.RecordLoss{Kind: e.GetKind()}
			part.Losses = append(part.Losses, losses[place])
		}
		loss := losses[place]
		loss.UntilMs = max(loss.GetUntilMs(), e.GetTimeMs()+1)
		if e.Chip != nil {
			loss.Chips = pick.Ascending(slices.Concat(loss.GetChips(), e.GetGroup(), []uint32{e.GetChip()}))
		}
	}
	for _, p := range piles {
		part.Entries = append(part.Entries, p.entries...)
	}
	return part
}
