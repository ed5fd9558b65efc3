package bus

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/npuguard/npuguard/internal/bus"
)

const (
	// fillerSubject is that of the entries that only use up a sequence.
	fillerSubject = bus.JournalIngest + ".filler"
	// fillerWindow is how many are sent for one acknowledgement. NATS drops what exceeds a stream's queue.
	fillerWindow = 1000
)

// inPrivate opens the store in a server that takes no client.
func inPrivate(ctx context.Context, cfg Config, synced bool, use func(context.Context, *nats.Conn) error) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	opts := options(cfg, 0, nil)
	opts.DontListen, opts.SyncAlways = true, synced
	ns, err := server.NewServer(opts)
	if err != nil {
		return err
	}
	defer ns.WaitForShutdown()
	defer ns.Shutdown()
	if err := launch(ctx, ns, newLogger(cfg.Log, stop)); err != nil {
		return errors.Join(err, context.Cause(ctx))
	}
	nc, err := nats.Connect("", nats.InProcessServer(ns))
	if err != nil {
		return err
	}
	defer nc.Close()
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	return use(ctx, nc)
}

// recoverStreams has NATS check and repair the streams. It leaves out any that NATS could not open.
func recoverStreams(ctx context.Context, cfg Config) (map[string]*server.StreamInfo, error) {
	found := map[string]*server.StreamInfo{}
	return found, inPrivate(ctx, cfg, true, func(ctx context.Context, nc *nats.Conn) error {
		for _, name := range []string{stateStream, journalStream} {
			// Only the detailed answer tells of a loss, and the jetstream package leaves that out.
			msg, err := nc.RequestWithContext(ctx, fmt.Sprintf(server.JSApiStreamInfoT, name), []byte(`{"deleted_details":true}`))
			if err != nil {
				return err
			}
			var resp server.JSApiStreamInfoResponse
			if err := json.Unmarshal(msg.Data, &resp); err != nil {
				return err
			}
			if resp.Error != nil && !server.IsNatsErr(resp.Error, server.JSStreamNotFoundErr) {
				return resp.Error
			}
			found[name] = resp.StreamInfo
		}
		return nil
	})
}

// useUpSequences moves the journal's end on by fillers, as NATS has no other way that keeps the entries.
// They are not synced one by one: they may be many, and a start that finds them missing writes them again.
func useUpSequences(ctx context.Context, cfg Config, count uint64) error {
	return inPrivate(ctx, cfg, false, func(ctx context.Context, nc *nats.Conn) error {
		js, err := jetstream.New(nc)
		for ; count > 0 && err == nil; count-- {
			if count%fillerWindow == 1 {
				_, err = js.Publish(ctx, fillerSubject, nil)
			} else {
				err = nc.Publish(fillerSubject, nil)
			}
		}
		return err
	})
}

// dropFillers leaves a gap in their place, by which readers learn of the loss.
func (s *streams) dropFillers(ctx context.Context) error {
	journal, err := s.js.Stream(ctx, journalStream)
	if err != nil {
		return err
	}
	if _, err := journal.GetLastMsgForSubject(ctx, fillerSubject); errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil
	}
	return journal.Purge(ctx, jetstream.WithPurgeSubject(fillerSubject))
}
