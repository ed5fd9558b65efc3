package detector

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/host/durable"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// noteHeader is the bytes of a note's length and checksum.
const noteHeader = 8

// spool is the file that has the reports of the present batch, so that holding them back loses none.
//
// A note is a [pb.Snapshot] with a report's state, and its events as the outbox. It names the epoch and serial of the last
// fact before the batch. A batch ends with a fact, so the one write that saves that also outdates all the notes.
// The next batch is written over them, which costs the file system least.
type spool struct {
	path  string
	named bool  // its name is known to be on disk
	end   int64 // of the present batch's notes
}

// add returns once the note is on disk.
func (s *spool) add(note *pb.Snapshot) error {
	data, err := proto.MarshalOptions{}.MarshalAppend(make([]byte, noteHeader), note)
	if err != nil {
		return err
	}
	binary.BigEndian.PutUint32(data, uint32(len(data)-noteHeader))
	binary.BigEndian.PutUint32(data[4:], crc32.ChecksumIEEE(data[noteHeader:]))
	file, err := os.OpenFile(s.path, os.O_WRONLY|os.O_CREATE|syscall.O_DSYNC, 0o640)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(data, s.end)
	if err = errors.Join(err, file.Close()); err == nil && !s.named {
		err = durable.SyncDir(filepath.Dir(s.path))
		s.named = err == nil
	}
	s.end += int64(len(data))
	return err
}

// rewind follows the end of a batch.
func (s *spool) rewind() { s.end = 0 }

// read returns the notes of the batch that followed the given fact. One that is torn ends them.
func (s *spool) read(epoch string, serial uint64) (notes []*pb.Snapshot, _ error) {
	data, err := os.ReadFile(s.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for len(data) >= noteHeader {
		size, sum, rest := uint64(binary.BigEndian.Uint32(data)), binary.BigEndian.Uint32(data[4:]), data[noteHeader:]
		note := &pb.Snapshot{}
		if size > uint64(len(rest)) || crc32.ChecksumIEEE(rest[:size]) != sum || proto.Unmarshal(rest[:size], note) != nil ||
			note.GetEpoch() != epoch || note.GetSerial() != serial {
			break
		}
		notes, data = append(notes, note), rest[size:]
	}
	return notes, err
}
