package bus

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/host/durable"
	"github.com/npuguard/npuguard/internal/model/role"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// sealAfter is how long a save goes unsealed, in real time.
const sealAfter = time.Minute

// errUnreadable is that of a file which does open, as with a bad sector.
var errUnreadable = errors.New("the disk cannot read a file")

// seal is the bus's own record of what the store held, against which a start checks it. It may lag, or be missing.
type seal struct {
	folder  string
	Files   map[string]fileSum // by path in the folder
	StoreID string
	// Last is a sequence up to which the journal gives out none again. No entry in the Files is later.
	Last uint64
	// Final says that no sequence after Last was given out either. A running bus cannot say so.
	Final bool
	// Snapshots are spares: NATS drops all that follows a bad record, though most records are outdated snapshots.
	Snapshots map[role.Role][]byte
}

type fileSum struct {
	Size int64
	CRC  uint32
}

func loadSeal(folder string) *seal {
	s := &seal{folder: folder}
	text, _ := os.ReadFile(filepath.Join(folder, "seal")) // without one, every file is in doubt
	if len(text) > 8 && string(text[:8]) == checksum(text[8:]) {
		_ = json.Unmarshal(text[8:], s)
	}
	return s
}

func (s *seal) save() error {
	text, err := json.Marshal(s)
	if err != nil {
		return err
	}
	return durable.WriteFile(filepath.Join(s.folder, "seal"), append([]byte(checksum(text)), text...), 0o600)
}

func checksum(text []byte) string { return fmt.Sprintf("%08x", crc32.ChecksumIEEE(text)) }

// walk visits a stream's files. It passes over those that NATS removes meanwhile.
func (s *seal) walk(stream string, visit func(name string, info fs.FileInfo) error) error {
	return filepath.Walk(streamFolder(s.folder, stream), func(path string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			err = visit(path[len(s.folder)+1:], info)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
}

// sum reads so many bytes from the start of a file.
func (s *seal) sum(name string, size int64) (fileSum, error) {
	file, err := os.Open(filepath.Join(s.folder, name))
	if err != nil {
		return fileSum{}, err
	}
	defer file.Close()
	crc := crc32.NewIEEE()
	if _, err := io.Copy(crc, io.LimitReader(file, size)); err != nil {
		return fileSum{}, fmt.Errorf("%w: %w", errUnreadable, err)
	}
	return fileSum{size, crc.Sum32()}, nil
}

// renew vouches only for what is new in a file. One whose earlier bytes have changed may have gone bad, and keeps its old sum.
func (s *seal) renew(ctx context.Context, store *streams, final bool) error {
	next := seal{folder: s.folder, Final: final, Files: map[string]fileSum{}, StoreID: store.storeID, Snapshots: map[role.Role][]byte{}}
	note := func(name string, info fs.FileInfo) error {
		was := s.Files[name]
		if next.Files[name] = was; was.Size >= info.Size() {
			return nil
		}
		earlier, err := s.sum(name, was.Size)
		if err == nil && earlier == was {
			next.Files[name], err = s.sum(name, info.Size())
		}
		return err
	}
	if err := errors.Join(s.walk(stateStream, note), s.walk(journalStream, note)); err != nil {
		return err
	}
	journal, err := store.js.Stream(ctx, journalStream)
	if err != nil {
		return err
	}
	next.Last = journal.CachedInfo().State.LastSeq
	for _, r := range role.Services() {
		next.Snapshots[r] = s.Snapshots[r]
		if msg, err := store.state.GetLastMsgForSubject(ctx, store.stateSubject(r)); err == nil {
			next.Snapshots[r] = msg.Data
		}
	}
	*s = next
	return s.save()
}

// restore puts back the snapshots that the store has lost. A service tells by its receipt if even the spare is too old.
func (s *seal) restore(ctx context.Context, store *streams) error {
	for r, data := range s.Snapshots {
		found, err := store.state.GetLastMsgForSubject(ctx, store.stateSubject(r))
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			found = &jetstream.RawStreamMsg{}
		} else if err != nil {
			return err
		}
		spare, _ := bus.Decode[*pb.Snapshot](data)
		if stored, _ := bus.Decode[*pb.Snapshot](found.Data); spare.GetRevision() > stored.GetRevision() {
			msg, err := bus.Encode(store.stateSubject(r), spare, "")
			if err == nil { // a service that outlived the bus may be saving a newer one
				_, err = store.js.PublishMsg(ctx, msg, jetstream.WithExpectLastSequencePerSubject(found.Sequence))
			}
			if err != nil && !errors.Is(err, jetstream.ErrKeyExists) {
				return err
			}
		}
	}
	return nil
}

func (s *streams) stateSubject(r role.Role) string {
	return bus.Subject(bus.StateIngest, s.node, bus.StateKind(r))
}
