package busserver

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/renameio/v2"
	"github.com/nats-io/nats-server/v2/server"
)

// salvage sets aside what NATS cannot read, since NATS would cut it off or overwrite it without a word.
// It must come before the server is started, and after an error the server must not be started.
func salvage(folder string, log *slog.Logger) error {
	kept := filepath.Join(folder, "damaged-"+time.Now().UTC().Format("20060102T150405.000Z"))
	for _, name := range []string{stateStream, journalStream} {
		s := storedStream{name, streamFolder(folder, name), filepath.Join(kept, name), log}
		if err := s.check(); err != nil {
			return fmt.Errorf("check the %s stream before opening it: %w", name, err)
		}
	}
	return nil
}

// storedStream is a stream's files.
type storedStream struct {
	name   string
	folder string
	kept   string // the folder for what is set aside; made when it is needed
	log    *slog.Logger
}

func (s storedStream) check() error {
	files, err := os.ReadDir(filepath.Join(s.folder, "msgs"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	for _, file := range files {
		if number, isBlock := strings.CutSuffix(file.Name(), ".blk"); isBlock {
			if err := s.checkBlock(file.Name(), s.name+"-"+number); err != nil {
				return err
			}
		}
	}
	return s.checkSettings()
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
	if s.name == journalStream {
		// They hold its id. Under a new one, every reader would take the old entries for news, and obey old commands again.
		if err := s.move("msgs"); err != nil {
			return err
		}
	}
	return errors.Join(s.move(server.JetStreamMetaFile), s.move(server.JetStreamMetaFileSum))
}

// checkBlock keeps a block's bytes from its first bad record on, or all of it if the disk cannot read it.
func (s storedStream) checkBlock(file, key string) error {
	block, err := os.Open(filepath.Join(s.folder, "msgs", file))
	if err != nil {
		return err
	}
	defer block.Close()
	var rest []byte
	sound, err := soundLength(key, block)
	if err == nil {
		rest, err = io.ReadAll(io.NewSectionReader(block, sound, math.MaxInt64-sound))
	}
	if err == nil && len(rest) == 0 {
		return nil
	}
	// With its index, NATS would take the block for sound, and every reader would stop at the bad record.
	if err := os.RemoveAll(filepath.Join(s.folder, "msgs", "index.db")); err != nil {
		return err
	}
	if err != nil {
		s.log.Error("a block of a stream cannot be read", "stream", s.name, "cause", err, "set_aside", s.kept)
		return s.move(filepath.Join("msgs", file))
	}
	if err := os.MkdirAll(s.kept, 0o750); err != nil {
		return err
	}
	kept := filepath.Join(s.kept, fmt.Sprintf("%s.from-%d", file, sound))
	if err := renameio.WriteFile(kept, rest, 0o600, renameio.WithTempDir(s.kept)); err != nil {
		return err
	}
	s.log.Warn("the end of a block cannot be read, as after a torn write", "stream", s.name, "bytes", len(rest), "set_aside", kept)
	return nil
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
