package uplink

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/host/retry"
	"github.com/npuguard/npuguard/internal/host/wakeup"
	"github.com/npuguard/npuguard/internal/hub"
	"github.com/npuguard/npuguard/internal/model/fact"
	"github.com/npuguard/npuguard/internal/model/role"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// partsPause follows each look, as in a storm the upgrader saves all the time. Real time.
const partsPause = 250 * time.Millisecond

// partsFollower keeps the records of the node's parts at the hub, and answers the upgrader about parts that have turned up.
type partsFollower struct {
	*forwarder
	stored   map[hub.Bin]*pb.PartRecords // nil for a bin whose content at the hub is in doubt
	storedAt time.Time
	told     string // the upgrader's epoch and revision that have been answered
}

// followParts looks after each save of the upgrader's, and whenever the hub may have lost what it had.
func (f *forwarder) followParts(ctx context.Context) {
	p := &partsFollower{forwarder: f, stored: map[hub.Bin]*pb.PartRecords{}}
	f.parts.Raise()
	trouble := complaint{log: f.Log, what: "cannot share the records of parts; if the hub or this node's credential is from an earlier release, upgrade it"}
	for pauses := NewRetries(); wakeup.Wait(ctx, f.parts); {
		err := p.look(ctx)
		if trouble.note(ctx, err); err != nil {
			retry.Pause(ctx, pauses.After(err))
			f.parts.Raise()
			continue
		}
		pauses.Reset()
		retry.Pause(ctx, partsPause)
	}
}

func (p *partsFollower) look(ctx context.Context) error {
	snapshot, err := p.Bus.Snapshot(ctx, role.Upgrader)
	state := snapshot.GetUpgrader()
	if err != nil || state == nil || state.HasHub == nil {
		return err
	}
	if !state.GetHasHub() {
		return p.tell(ctx, snapshot, &pb.PartsFound{})
	}
	if p.Link() == 0 {
		return nil // a new link brings another look
	}
	return errors.Join(p.answer(ctx, snapshot), p.share(ctx, state))
}

func (p *partsFollower) answer(ctx context.Context, snapshot *pb.Snapshot) error {
	state, found := snapshot.GetUpgrader(), &pb.PartsFound{}
	// Until then it is not known whose state the slots have.
	adopted := state.GetAdopted() || state.GetProvisional() || state.GetHealth() != nil
	for _, slot := range state.GetMemory().GetChips() { // there is no verdict yet on a first start
		if !slot.GetTenure().GetAsking() || !adopted {
			continue
		}
		record, err := p.Uplink.FindPart(ctx, slot.GetChip())
		if err != nil {
			return err
		}
		found.Answers = append(found.Answers, &pb.PartsFound_Answer{Chip: slot.GetChip().GetId(), Part: slot.GetChip().GetPart(), Record: record})
	}
	if len(found.GetAnswers()) == 0 {
		return nil
	}
	return p.tell(ctx, snapshot, found)
}

// PartsFact is the bus's word to the upgrader on the records of parts.
func PartsFact(node string, found *pb.PartsFound) *pb.Fact {
	return &pb.Fact{Id: "parts-" + rand.Text(), Node: node, Source: string(role.Bus), Body: &pb.Fact_PartsFound{PartsFound: found}}
}

// tell answers a snapshot once, so that the journal does not grow while the upgrader is down.
func (p *partsFollower) tell(ctx context.Context, snapshot *pb.Snapshot, found *pb.PartsFound) error {
	version := fmt.Sprint(snapshot.GetEpoch(), " ", snapshot.GetRevision())
	if version == p.told {
		return nil
	}
	told := PartsFact(p.Bus.Node(), found)
	if _, err := p.append(ctx, fact.KindOf(told).Subject, told); err != nil {
		return err
	}
	p.told = version
	return nil
}

func (p *partsFollower) share(ctx context.Context, state *pb.UpgraderState) error {
	if p.partsInDoubt.Swap(false) || time.Since(p.storedAt) > hub.PartsEvery {
		for bin := range p.stored {
			p.stored[bin] = nil
		}
		p.storedAt = time.Now()
	}
	bins := hub.Bins(slices.Concat(state.GetParts(), state.GetDeparted()))
	for bin := range p.stored {
		if bins[bin] == nil {
			bins[bin] = &pb.PartRecords{}
		}
	}
	for bin, records := range bins {
		if proto.Equal(records, p.stored[bin]) {
			continue
		}
		p.stored[bin] = nil
		if err := p.Uplink.StoreBin(ctx, bin, records); err != nil {
			return err
		}
		p.stored[bin] = records
	}
	return nil
}
