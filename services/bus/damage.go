package bus

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/npuguard/npuguard/internal/host/durable"
	"github.com/npuguard/npuguard/internal/host/statedir"
	"github.com/npuguard/npuguard/internal/model/role"
)

// Sizes in bytes.
const (
	// leastEntry is less than any entry takes on disk: its subject and its headers alone are longer.
	leastEntry = 64
	// smallFile is the most that is copied aside without first finding out whether it is sound.
	smallFile = 1 << 20
)

// salvage lets NATS repair the store while no client can reach it. NATS cuts off what it cannot read, so every file that
// may be damaged is first copied to the folder "doubtful". The copies stay until all that follows from a repair
// is on disk, so after a crash the next start goes on with them. After an error the store must not be opened.
func salvage(ctx context.Context, cfg Config, disk *reserve) (*seal, error) {
	folder := cfg.Dir.Service(role.Bus)
	c := &check{seal: loadSeal(folder), disk: disk, log: cfg.Log, sums: map[string]fileSum{}, doubtful: filepath.Join(folder, "doubtful")}
	c.suspicious = exists(c.doubtful)
	if !exists(streamFolder(folder, stateStream)) && !exists(streamFolder(folder, journalStream)) {
		return c.seal, os.RemoveAll(c.doubtful)
	}
	if err := errors.Join(c.copyAside(ctx, cfg, stateStream), c.copyAside(ctx, cfg, journalStream)); err != nil {
		return nil, fmt.Errorf("copy what may be damaged, before opening the store: %w", err)
	}
	began := time.Now()
	if info, err := os.Stat(c.doubtful); err == nil {
		began = info.ModTime() // the same at each try, or the tries would fill the disk
	}
	c.kept = filepath.Join(folder, "damaged-"+began.UTC().Format("20060102T150405.000Z"))
	found, err := recoverStreams(ctx, cfg)
	if err != nil {
		return nil, fmt.Errorf("check the store: %w", err)
	}
	if err := errors.Join(c.settle(stateStream, found[stateStream]), c.settle(journalStream, found[journalStream])); err != nil {
		return nil, fmt.Errorf("repair the store: %w", err)
	}
	if err := errors.Join(os.RemoveAll(c.doubtful), durable.SyncDir(folder)); err != nil {
		return nil, err
	}
	if journal := found[journalStream]; journal != nil && journal.State.LastSeq > 0 && journal.State.LastSeq < c.Last {
		err = useUpSequences(ctx, cfg, c.Last-journal.State.LastSeq)
	}
	if c.Files = c.sums; exists(c.kept) {
		c.Files = nil // the repair has changed them
	}
	return c.seal, err
}

type check struct {
	*seal
	disk           *reserve
	log            *slog.Logger
	sums           map[string]fileSum // of the files as they were found
	doubtful, kept string
	suspicious     bool // something may be lost though NATS does not say so: a file was unreadable, or a check was cut short
}

// sealed reports whether a file was found as the seal has it.
func (c *check) sealed(name string) bool {
	sum, found := c.sums[name]
	was, known := c.Files[name]
	return found && known && sum == was
}

func (c *check) copyAside(ctx context.Context, cfg Config, stream string) error {
	// While it has this cache NATS checks no record, and every reader would stop at a bad one for good.
	// It offers no other way to ask for a check: it ignores a snapshot request's CheckMsgs.
	if err := os.RemoveAll(filepath.Join(streamFolder(c.folder, stream), "msgs", "index.db")); err != nil {
		return err
	}
	return c.walk(stream, func(name string, info fs.FileInfo) error {
		path, aside := filepath.Join(c.folder, name), filepath.Join(c.doubtful, name)
		sum, err := c.sum(name, info.Size())
		c.sums[name] = sum
		switch {
		case errors.Is(err, errUnreadable):
			if c.suspicious = true; exists(aside) { // an earlier try could still copy it
				aside += ".unreadable"
			}
			return keep(aside, func() error { return os.Rename(path, aside) })
		case err != nil || c.sealed(name) || info.Size() > smallFile && c.soundAlone(ctx, cfg, stream, name):
			return err
		}
		return c.copyTo(c.doubtful, name)
	})
}

// soundAlone has NATS check a copy of one file, in a store that holds nothing else. So a sound store
// that has no seal takes the room of one block, and not that of them all.
func (c *check) soundAlone(ctx context.Context, cfg Config, stream, name string) bool {
	cfg.Dir, cfg.Log = statedir.Dir(filepath.Join(c.folder, "alone")), slog.New(slog.DiscardHandler)
	defer func() { _ = os.RemoveAll(string(cfg.Dir)) }()
	err := os.RemoveAll(string(cfg.Dir)) // what a crash has left
	for _, file := range append(settingsFiles(stream), name) {
		err = errors.Join(err, c.copyTo(cfg.Dir.Service(role.Bus), file))
	}
	if err != nil {
		return false
	}
	found, err := recoverStreams(ctx, cfg)
	return err == nil && found[stream] != nil && found[stream].State.Lost == nil
}

func settingsFiles(stream string) []string {
	folder := streamFolder("", stream)
	return []string{filepath.Join(folder, server.JetStreamMetaFile), filepath.Join(folder, server.JetStreamMetaFileSum)}
}

func (c *check) copyTo(folder, name string) error {
	return keep(filepath.Join(folder, name), func() error {
		file, err := os.Open(filepath.Join(c.folder, name))
		if err != nil {
			return err
		}
		defer file.Close()
		_ = c.disk.makeRoom(c.sums[name].Size + writeRoom) // the write that fails says why
		return durable.WriteFrom(filepath.Join(folder, name), file, 0o600)
	})
}

// settle draws the consequences from what NATS has made of a stream, which is nil if it could not open it.
func (c *check) settle(stream string, info *server.StreamInfo) (err error) {
	if info == nil {
		if settings := settingsFiles(stream); c.sealed(settings[0]) && c.sealed(settings[1]) {
			return fmt.Errorf("NATS could not open %s", streamFolder(c.folder, stream)) // as on a full disk
		}
		return c.abandon(stream)
	}
	var lost uint64
	if info.State.Lost != nil || c.suspicious {
		if lost, err = c.keepWhatWasCut(stream); err != nil {
			return err
		}
	}
	if stream == stateStream {
		return nil
	}
	if id := info.Config.Metadata[metaStoreID]; id != c.StoreID {
		c.StoreID, c.Last = id, 0
	}
	last := info.State.LastSeq
	if last < c.Last && !c.Final { // the end is missing, and with it whatever its block had gained since the seal
		lost += server.FileStoreMaxBlkSize / leastEntry
	}
	switch {
	case last == 0 && c.Last+lost > 0: // there is no telling how far it had come
		return c.abandon(stream)
	case lost > 0: // a reader that had passed a lost entry would skip a new one under its sequence
		c.Last, c.Final = max(c.Last, last)+lost, true
		return c.save()
	}
	return nil
}

// keepWhatWasCut keeps of each copy what its file has lost. It returns how many entries that may have held past the seal.
func (c *check) keepWhatWasCut(stream string) (lost uint64, err error) {
	err = (&seal{folder: c.doubtful}).walk(stream, func(name string, info fs.FileInfo) error {
		if info.Name()[0] == '.' { // a copy that was never finished
			return nil
		}
		was, unreadable := os.ReadFile(filepath.Join(c.doubtful, name))
		now, _ := os.ReadFile(filepath.Join(c.folder, name)) // it may be gone
		from := 0
		for from < min(len(was), len(now)) && was[from] == now[from] {
			from++
		}
		if unreadable == nil && from == len(was) {
			return nil
		}
		if info.Size() != c.Files[name].Size {
			lost += uint64(info.Size()-int64(from)) / leastEntry
		}
		kept := filepath.Join(c.kept, stream, fmt.Sprintf("%s.from-%d", info.Name(), from))
		c.log.Warn("part of a stream cannot be read, as after a torn write", "stream", stream, "bytes", info.Size()-int64(from), "set_aside", kept)
		return keep(kept, func() error {
			if from == 0 { // needs no room, and no reading
				return os.Link(filepath.Join(c.doubtful, name), kept)
			}
			_ = c.disk.makeRoom(info.Size() - int64(from) + writeRoom) // the write that fails says why
			return durable.WriteFile(kept, was[from:], 0o600)
		})
	})
	return lost, err
}

// abandon sets a whole stream aside. A journal's settings hold its id, and under a new
// one every reader would take the old entries for news, and obey old commands again.
func (c *check) abandon(stream string) error {
	if !exists(streamFolder(c.folder, stream)) {
		return nil
	}
	if err := c.disk.writable(); err != nil { // that may be why NATS could not open it
		return err
	}
	kept := filepath.Join(c.kept, stream, "whole")
	c.log.Error("a stream cannot be read, so a new one begins", "stream", stream, "set_aside", kept)
	return keep(kept, func() error { return os.Rename(streamFolder(c.folder, stream), kept) })
}

// keep sees to it that a path is on disk, unless an earlier try has made it.
func keep(path string, write func() error) error {
	err := durable.MkdirAll(filepath.Dir(path), 0o750)
	if err != nil || exists(path) {
		return err
	}
	return errors.Join(write(), durable.SyncDir(filepath.Dir(path)))
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}
