package bus

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/google/renameio/v2"
	"github.com/nats-io/nats-server/v2/server"
)

// salvage sets aside what NATS cannot read, since NATS would cut it off or overwrite it without a word.
// It must come before the server is started, and after an error the server must not be started.
func salvage(folder string, log *slog.Logger) error {
	kept := filepath.Join(folder, "damaged-"+time.Now().UTC().Format("20060102T150405.000Z"))
	for _, name := range []string{stateStream, journalStream} {
		s := storedStream{name, streamFolder(folder, name), filepath.Join(kept, name), filepath.Join(folder, "retired"), log}
		if err := s.check(); err != nil {
			_, _ = os.Remove(s.kept), os.Remove(kept) // only if they are empty, as each try would leave two more
			return fmt.Errorf("check the %s stream before opening it: %w", name, err)
		}
	}
	return nil
}

// storedStream is a stream's files.
type storedStream struct {
	name    string
	folder  string
	kept    string // the folder for what is set aside; made when it is needed
	retired string // the file that holds the last sequence that was retired
	log     *slog.Logger
}

func (s storedStream) check() error {
	if _, err := os.Stat(s.folder); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	blocks, err := s.readBlocks()
	if err != nil {
		return err
	}
	if slices.ContainsFunc(blocks, block.damaged) {
		// With its index, NATS would take every block for sound, and every reader would stop at the bad record.
		if err := os.RemoveAll(filepath.Join(s.folder, "msgs", "index.db")); err != nil {
			return err
		}
		if s.name == journalStream {
			if err := s.retireSequences(blocks); err != nil {
				return err
			}
		}
	}
	for _, b := range blocks {
		if err := s.mend(b); err != nil {
			return err
		}
	}
	return s.checkSettings()
}

// retireSequences sees to it that no sequence which the journal's end may have held is given out again.
// A reader that had passed it would skip the new entry.
func (s storedStream) retireSequences(blocks []block) error {
	var last, lost uint64
	for _, b := range blocks {
		if b.last > 0 {
			last, lost = max(last, b.last), 0
		}
		lost += b.lostAtEnd()
	}
	switch {
	case lost == 0:
		return nil
	case last == 0: // there is no telling how far it had come
		return s.move(server.JetStreamMetaFile) // and so a new journal begins
	}
	// The mark may be damaged in its turn, so it has a copy. One that is left from another journal only widens the gap.
	text, _ := os.ReadFile(s.retired)
	earlier, _ := strconv.ParseUint(string(text), 10, 64)
	last = max(last+lost, earlier)
	if err := renameio.WriteFile(s.retired, strconv.AppendUint(nil, last, 10), 0o600); err != nil {
		return err
	}
	next := blocks[len(blocks)-1].number + 1
	return renameio.WriteFile(s.blockPath(next), tombstone(s.blockName(next), last, time.Now()), 0o600)
}

func (s storedStream) checkSettings() error {
	settings, err := os.ReadFile(filepath.Join(s.folder, server.JetStreamMetaFile))
	sum, sumErr := os.ReadFile(filepath.Join(s.folder, server.JetStreamMetaFileSum))
	if err = errors.Join(err, sumErr); errors.Is(err, fs.ErrPermission) {
		return err
	}
	if err == nil && soundSettings(s.name, settings, sum) {
		return nil
	}
	s.log.Error("a stream's settings cannot be read", "stream", s.name, "set_aside", s.kept)
	// The settings go first, so that a start which is cut short here finds them missing next time.
	if err := errors.Join(s.move(server.JetStreamMetaFile), s.move(server.JetStreamMetaFileSum)); err != nil || s.name != journalStream {
		return err
	}
	// They hold its id. Under a new one, every reader would take the old entries for news, and obey old commands again.
	return s.move("msgs")
}

// mend leaves only sound records in a block. It sets aside the bytes from the first bad record on, or all if the disk cannot read them.
func (s storedStream) mend(b block) error {
	path := s.blockPath(b.number)
	if b.unreadable != nil {
		s.log.Error("a block of a stream cannot be read", "stream", s.name, "cause", b.unreadable, "set_aside", s.kept)
		return s.move(filepath.Join("msgs", filepath.Base(path)))
	}
	if !b.damaged() {
		return nil
	}
	if err := os.MkdirAll(s.kept, 0o750); err != nil {
		return err
	}
	kept := filepath.Join(s.kept, fmt.Sprintf("%s.from-%d", filepath.Base(path), b.sound))
	if err := renameio.WriteFile(kept, b.rest, 0o600, renameio.WithTempDir(s.kept)); err != nil {
		return err
	}
	folder, err := os.Open(s.kept)
	if err == nil {
		err = errors.Join(folder.Sync(), folder.Close())
	}
	if err == nil {
		err = cutBlock(path, b, s.kept)
	}
	if err != nil {
		return errors.Join(err, os.Remove(kept)) // the block is as it was, and a copy at each try would fill the disk
	}
	s.log.Warn("part of a block cannot be read, as after a torn write", "stream", s.name, "bytes", len(b.rest)-len(b.rescued), "set_aside", kept)
	return nil
}

func cutBlock(path string, b block, tempDir string) error {
	if len(b.rescued) == 0 {
		return os.Truncate(path, b.sound) // needs no room
	}
	whole, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return renameio.WriteFile(path, append(whole[:b.sound], b.rescued...), 0o600, renameio.WithTempDir(tempDir))
}

// move sets aside a file or folder of the stream, if it is there.
func (s storedStream) move(path string) error {
	if err := os.MkdirAll(s.kept, 0o750); err != nil {
		return err
	}
	if err := os.Rename(filepath.Join(s.folder, path), filepath.Join(s.kept, filepath.Base(path))); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
