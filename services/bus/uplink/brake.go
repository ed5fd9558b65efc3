package uplink

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/host/retry"
	"github.com/npuguard/npuguard/internal/host/wakeup"
	"github.com/npuguard/npuguard/internal/hub"
	"github.com/npuguard/npuguard/internal/model/fact"
	"github.com/npuguard/npuguard/internal/model/role"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// secondLook is how soon a change at the hub is read again, as the first answer may be from a replica that is behind. Real time.
const secondLook = time.Second

var errNoHubTime = errors.New("the hub's time is not known yet")

// BrakeFact returns the bus's word on the limit on isolations, which lacks only its stamp.
func BrakeFact(node string, b *pb.Brake) *pb.Fact {
	return &pb.Fact{Id: "brake-" + rand.Text(), Node: node, Source: string(role.Bus), Body: &pb.Fact_Brake{Brake: b}}
}

// askBrake answers an upgrader whose rules would take chips out. After an error they do.
func (f *forwarder) askBrake(ctx context.Context, req *pb.BrakeRequest) (*pb.BrakeResponse, error) {
	if f.Link() == 0 {
		return nil, errNoLink
	}
	b, err := f.Uplink.Brake(ctx, &pb.BrakeState{Round: req.GetRound()}, req.GetChips())
	if err == nil {
		err = f.tellBrake(ctx, b)
	}
	return &pb.BrakeResponse{}, err
}

// tellBrake dates the order by the hub's clock, so that the node's own plays no part.
func (f *forwarder) tellBrake(ctx context.Context, b *pb.Brake) error {
	if b.GetOrder() != nil {
		now, known := f.hubNow()
		if !known {
			return errNoHubTime
		}
		b.OrderAgeMs = max(now.UnixMilli()-b.GetOrder().GetSinceMs(), 0)
	}
	told := BrakeFact(f.Bus.Node(), b)
	_, err := f.append(ctx, fact.KindOf(told).Subject, told)
	return err
}

// brakeView is all that a look at the limit depends on. While it stays the same, there is nothing to learn.
type brakeView struct {
	link, mark uint64
	epoch      string // of the upgrader's state
	understood bool   // the upgrader is not too old for it
	dryRun     bool
	chips      int
}

// brakeFollower keeps the upgrader told of the limit, and the hub of the node's chips.
type brakeFollower struct {
	*forwarder
	seen       brakeView
	seenSaves  uint64 // deciderSaves, before seen was read
	settled    bool   // seen was the same in two looks
	told       *pb.Brake
	enrolled   int // how many chips
	enrolledAt time.Time
}

// followBrake looks after each presence, and when an order is given.
func (f *forwarder) followBrake(ctx context.Context) {
	b, failures := &brakeFollower{forwarder: f}, 0
	for wakeup.Wait(ctx, f.brakes) {
		err := b.look(ctx)
		if err == nil {
			failures = 0
		} else if failures++; failures == 3 && ctx.Err() == nil {
			f.Log.Warn(`the fleet's isolation limit cannot be read; if the hub or this node's credential is from an earlier release, upgrade it`, "cause", err)
		}
		if (err == nil && !b.settled || failures == 1) && retry.Pause(ctx, secondLook) {
			f.brakes.Raise()
		}
	}
}

func (b *brakeFollower) look(ctx context.Context) error {
	link := b.Link()
	mark, err := b.Uplink.BrakeMark(ctx)
	if err != nil {
		b.settled = false // the hub may come back without its disks
		return err
	}
	saves, current := b.deciderSaves.Load(), b.settled && time.Since(b.enrolledAt) < hub.CensusEvery
	if current && saves == b.seenSaves && link == b.seen.link && mark == b.seen.mark {
		return nil
	}
	upgrader, err1 := b.Bus.Snapshot(ctx, role.Upgrader)
	resetter, err2 := b.Bus.Snapshot(ctx, role.Resetter)
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	known := upgrader.GetUpgrader().GetBrake()
	view := brakeView{
		link: link, mark: mark, epoch: upgrader.GetEpoch(), understood: known != nil,
		dryRun: resetter.GetResetter().GetMode() == pb.ResetMode_RESET_MODE_DRY_RUN,
		chips:  len(upgrader.GetUpgrader().GetHealth().GetInventory().GetChips()),
	}
	if current && view == b.seen {
		b.seenSaves = saves
		return nil
	}
	if view.epoch != b.seen.epoch || view.understood != b.seen.understood {
		b.told = nil
	}
	// What a dry run isolates takes no chip out, so it is no part of the fleet's counts.
	news, chips := &pb.Brake{Round: known.GetRound()}, 0
	if !view.dryRun {
		if news, err = b.Uplink.Brake(ctx, known, nil); err != nil {
			return err
		}
		chips = view.chips
	}
	// An upgrader of the first release goes on isolating unasked, so the news in its journal would mislead a replay.
	if upgrader == nil || view.understood {
		err = b.tell(ctx, known, news)
	}
	if err := errors.Join(err, b.enrol(ctx, chips)); err != nil {
		return err
	}
	b.seen, b.seenSaves, b.settled = view, saves, view == b.seen
	return nil
}

// tell adds to the journal only what would change the upgrader's state, and only once if the upgrader is not there to take it.
func (b *brakeFollower) tell(ctx context.Context, known *pb.BrakeState, news *pb.Brake) error {
	gist := &pb.Brake{Limited: news.GetLimited(), On: news.GetOn(), Round: news.GetRound()}
	has := &pb.Brake{Limited: known.GetLimited(), On: known.GetSinceMs() != 0, Round: known.GetRound()}
	if proto.Equal(gist, b.told) {
		return nil
	}
	// The upgrader may have yet to read what it was told last.
	if !proto.Equal(gist, has) || b.told != nil && b.told.GetLimited() != gist.GetLimited() {
		if err := b.tellBrake(ctx, news); err != nil {
			return err
		}
	}
	b.told = gist
	return nil
}

func (b *brakeFollower) enrol(ctx context.Context, chips int) error {
	if chips == b.enrolled && time.Since(b.enrolledAt) < hub.CensusEvery {
		if counted, err := b.Uplink.Enrolled(ctx); counted || err != nil {
			return err
		}
	}
	if err := b.Uplink.Enrol(ctx, chips); err != nil {
		return err
	}
	b.enrolled, b.enrolledAt = chips, time.Now()
	return nil
}
