package hub

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/model/role"
)

const (
	journalStream = "NPUGUARD_JOURNAL"
	stateStream   = "NPUGUARD_STATE" // snapshots and presence
	writerStream  = "NPUGUARD_WRITER"
	controlStream = "NPUGUARD_CONTROL"
	slotStream    = "NPUGUARD_SLOTS"
	recordStream  = "NPUGUARD_RECORD"

	metaStoreID = "npuguard.store-id"

	// maxSlotLife frees a slot whose message names no life of its own.
	maxSlotLife = 7 * 24 * time.Hour
	// maxSlotBytes is ample for a slot's message and its headers.
	maxSlotBytes = 4 << 10
	// bytesPerKept gives one kind of fact from one node one entry for so many bytes of the journal. A fact has
	// a few hundred, so a node in a storm turns over its own tenth of the journal, and not everyone's history.
	bytesPerKept = 4 << 10
)

// Layout is what can be chosen about the hub's streams.
type Layout struct {
	Replicas       int
	JournalAge     time.Duration
	JournalBytes   int64
	ResetLimit     int // how many nodes may reset at once; 0 for any number
	IsolationLimit IsolationLimit
}

// DefaultLayout suits a hub of one server.
func DefaultLayout() Layout {
	return Layout{Replicas: 1, JournalAge: 30 * 24 * time.Hour, JournalBytes: 4 << 30, IsolationLimit: IsolationLimit{Percent: 10}}
}

// Check refuses a layout that makes no sense.
func (l Layout) Check() error {
	switch {
	case l.Replicas != 1 && l.Replicas != 3 && l.Replicas != 5:
		return fmt.Errorf("%d replicas: use 1, 3 or 5", l.Replicas)
	case l.JournalAge < time.Hour || l.JournalBytes < 2*bus.MaxPayload:
		return errors.New("the journal must keep at least 1h and 16 MiB")
	case l.ResetLimit < 0 || l.ResetLimit > maxResetLimit:
		return fmt.Errorf("a reset limit of %d: use 1 to %d, or 0 for none", l.ResetLimit, maxResetLimit)
	}
	return nil
}

func (l Layout) streams() []jetstream.StreamConfig {
	stream := func(name, subject string) jetstream.StreamConfig {
		return jetstream.StreamConfig{
			Name: name, Subjects: []string{subject}, Replicas: l.Replicas, Storage: jetstream.FileStorage,
			MaxMsgsPerSubject: 1, AllowDirect: true, DenyDelete: true, DenyPurge: true,
		}
	}
	public := func(ingest string) *jetstream.RePublish {
		return &jetstream.RePublish{Source: ingest + ".>", Destination: bus.Public + ".>"}
	}
	journal := stream(journalStream, bus.JournalIngest+".>")
	journal.MaxAge, journal.MaxBytes, journal.RePublish = l.JournalAge, l.JournalBytes, public(bus.JournalIngest)
	journal.MaxMsgsPerSubject, journal.AllowAtomicPublish = l.JournalBytes/bytesPerKept, true
	// The state and the slots keep one message on each subject, so naming the subjects bounds what a node can store.
	state := stream(stateStream, bus.Subject(bus.StateIngest, "*", presenceKind))
	for _, r := range role.Services() {
		state.Subjects = append(state.Subjects, bus.Subject(bus.StateIngest, "*", bus.StateKind(r)))
	}
	state.RePublish = public(bus.StateIngest)
	control := stream(controlStream, pauseIngest)
	control.RePublish = &jetstream.RePublish{Source: pauseIngest, Destination: pausePublic}
	slots := stream(slotStream, limitIngest)
	for _, slot := range append(numberedSlots(maxResetLimit), anySlot, probeKind) {
		slots.Subjects = append(slots.Subjects, bus.Subject(slotIngest, "*", slot))
	}
	slots.AllowMsgTTL, slots.MaxAge, slots.MaxMsgSize = true, maxSlotLife, maxSlotBytes
	// The record has no limit that nodes share, so none can push out another's. It comes
	// after the state, which in the first release took its subjects too.
	record := stream(recordStream, "")
	record.Subjects, record.MaxAge, record.MaxMsgSize, record.AllowAtomicPublish = recordSubjects(), recordAge, maxPartBytes, true
	return append([]jetstream.StreamConfig{journal, state, stream(writerStream, writerIngest+".>"), control, slots, record, l.partsStream()}, l.brakeStreams()...)
}

// ErrNoStreams means that the hub has not been set up.
var ErrNoStreams = errors.New(`the hub has no streams: run "npuguard hub init"`)

// Layout returns the layout in force.
func (c *Client) Layout(ctx context.Context) (Layout, error) {
	journal, err := c.info(ctx, journalStream)
	if err != nil {
		return Layout{}, err
	}
	if _, err := c.info(ctx, slotStream); err != nil {
		return Layout{}, err
	}
	limit, err := resetLimit(ctx, c.nc)
	if err != nil {
		return Layout{}, err
	}
	isolations, err := c.isolationLimit(ctx)
	return Layout{journal.Config.Replicas, journal.Config.MaxAge, journal.Config.MaxBytes, limit, isolations}, err
}

// Init makes the streams, or changes them to the layout. It needs the admin's credential.
func (c *Client) Init(ctx context.Context, l Layout) error {
	if err := errors.Join(l.Check(), c.require(AdminRole)); err != nil {
		return err
	}
	for _, cfg := range l.streams() {
		cfg.Metadata = map[string]string{metaStoreID: rand.Text()}
		write := c.js.CreateStream
		switch old, err := c.info(ctx, cfg.Name); {
		case errors.Is(err, ErrNoStreams):
		case err != nil:
			return err
		default:
			cfg.Metadata, write = old.Config.Metadata, c.js.UpdateStream
		}
		ctx, cancel := context.WithTimeout(ctx, ioTimeout)
		_, err := write(ctx, cfg)
		cancel()
		if err != nil {
			return fmt.Errorf("make the stream %s: %w", cfg.Name, unreachable(err))
		}
	}
	if err := c.setResetLimit(ctx, l.ResetLimit); err != nil {
		return err
	}
	return c.setIsolationLimit(ctx, l.IsolationLimit)
}
