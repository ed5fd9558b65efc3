package busserver

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/npuguard/npuguard/internal/bus"
)

const (
	journalStream = "JOURNAL"
	stateStream   = "STATE"
	journalAge    = 30 * 24 * time.Hour
	journalBytes  = 256 << 20

	// Keys of the journal's metadata.
	metaStoreID = "npuguard.store-id"
	metaNode    = "npuguard.node"
)

type streams struct {
	nc      *nats.Conn
	js      jetstream.JetStream
	state   jetstream.Stream
	node    string
	storeID string
}

func openStreams(ctx context.Context, nc *nats.Conn, node string) (*streams, error) {
	js, err := jetstream.New(nc)
	if err != nil {
		return nil, err
	}
	meta := map[string]string{metaStoreID: rand.Text(), metaNode: node}
	old, err := js.Stream(ctx, journalStream)
	switch {
	case err == nil:
		meta = old.CachedInfo().Config.Metadata
	case !errors.Is(err, jetstream.ErrStreamNotFound):
		return nil, fmt.Errorf("open the journal: %w", err)
	}
	// Under a new name the saved isolations would be out of sight, and the chips would look healthy.
	if owner := meta[metaNode]; owner != node {
		return nil, fmt.Errorf("the state directory belongs to node %q, not %q: set --node-name, or use another --state-dir", owner, node)
	}

	journal := streamConfig(journalStream, bus.JournalIngest)
	journal.MaxAge, journal.MaxBytes, journal.Metadata = journalAge, journalBytes, meta
	if _, err := js.CreateOrUpdateStream(ctx, journal); err != nil {
		return nil, fmt.Errorf("make the journal: %w", err)
	}
	state := streamConfig(stateStream, bus.StateIngest)
	state.MaxMsgsPerSubject = 1
	s := &streams{nc: nc, js: js, node: node, storeID: meta[metaStoreID]}
	if s.state, err = js.CreateOrUpdateStream(ctx, state); err != nil {
		return nil, fmt.Errorf("make the state stream: %w", err)
	}
	return s, nil
}

func streamConfig(name, ingest string) jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name:        name,
		Subjects:    []string{ingest + ".>"},
		RePublish:   &jetstream.RePublish{Source: ingest + ".>", Destination: bus.Public + ".>"},
		Storage:     jetstream.FileStorage,
		AllowDirect: true,
	}
}
