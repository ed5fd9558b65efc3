package bus

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/bus/shell"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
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

func openStreams(ctx context.Context, nc *nats.Conn, folder, node string) (*streams, error) {
	js, err := jetstream.New(nc)
	if err != nil {
		return nil, err
	}
	journal, err := openStream(ctx, js, folder, journalStream, bus.JournalIngest, func(c *jetstream.StreamConfig) {
		c.MaxAge, c.MaxBytes = journalAge, journalBytes
		if c.Metadata == nil {
			c.Metadata = map[string]string{metaStoreID: rand.Text(), metaNode: node}
		}
	})
	if err != nil {
		return nil, fmt.Errorf("open the journal: %w", err)
	}
	meta := journal.CachedInfo().Config.Metadata
	// Under a new name the saved isolations would be out of sight, and the chips would look healthy.
	if owner := meta[metaNode]; owner != node {
		return nil, shell.BadStart(fmt.Errorf("the state directory belongs to node %q, not %q: set --node-name, or use another --state-dir", owner, node))
	}
	state, err := openStream(ctx, js, folder, stateStream, bus.StateIngest, func(c *jetstream.StreamConfig) { c.MaxMsgsPerSubject = 1 })
	if err != nil {
		return nil, fmt.Errorf("open the state stream: %w", err)
	}
	return &streams{nc: nc, js: js, state: state, node: node, storeID: meta[metaStoreID]}, nil
}

func streamFolder(folder, name string) string {
	return filepath.Join(folder, "jetstream", server.DEFAULT_GLOBAL_ACCOUNT, "streams", name)
}

// openStream writes a stream's settings only if they have changed. NATS keeps them and their
// sum in two files, and a crash between the two writes would cost the stream.
func openStream(ctx context.Context, js jetstream.JetStream, folder, name, ingest string, adjust func(*jetstream.StreamConfig)) (jetstream.Stream, error) {
	var found jetstream.StreamConfig
	stream, err := js.Stream(ctx, name)
	_, unstored := os.Stat(filepath.Join(streamFolder(folder, name), server.JetStreamMetaFile))
	switch {
	case err == nil:
		found = stream.CachedInfo().Config
	case !errors.Is(err, jetstream.ErrStreamNotFound):
		return nil, err
	case unstored == nil: // as on a full disk; a new stream would take over its entries under another id
		return nil, errors.New("it is on disk, and NATS could not open it")
	}
	want := found
	want.Name, want.Subjects, want.Storage, want.AllowDirect = name, []string{ingest + ".>"}, jetstream.FileStorage, true
	want.RePublish = &jetstream.RePublish{Source: ingest + ".>", Destination: bus.Public + ".>"}
	if adjust(&want); reflect.DeepEqual(want, found) {
		return stream, nil
	}
	return js.CreateOrUpdateStream(ctx, want)
}

// append stores a fact from the hub, whose source is not the bus.
func (s *streams) append(ctx context.Context, kind string, f *pb.Fact) (*pb.OrderReceipt, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	sequence, err := bus.Store(ctx, s.nc, bus.Subject(bus.JournalIngest, s.node, kind), f, nats.Header{jetstream.MsgIDHeader: {f.GetId()}})
	return &pb.OrderReceipt{StoreId: s.storeID, Sequence: sequence}, err
}
