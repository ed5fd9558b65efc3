package uplink

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"os"
	"path/filepath"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/host/durable"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// position is how far the hub has acknowledged the journal.
type position struct {
	at    *pb.Position // in the node's journal
	atHub uint64       // the hub's sequence of the last entry sent
	// until is the last entry of the window that may be in flight. With 0 that window is the next entry alone.
	until uint64
}

// The file has two records, written in turn, so that a power cut in the middle of a write
// leaves the one before. A record is a checksum, a count of writes, atHub, a length, and at.
// It ends with until, where the first release wrote zeros.
const (
	recordBytes = 4096
	headerBytes = 4 + 8 + 8 + 2
	untilOffset = recordBytes - 8
)

// positionFile is written in place, which costs one sync where a rename would cost two.
type positionFile struct {
	file   *os.File
	writes uint64
}

// openPosition returns the newest record that is whole. Its field at is nil if there is none.
func openPosition(path string) (*positionFile, position, error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, position{}, err
	}
	if err := durable.SyncDir(filepath.Dir(path)); err != nil {
		return nil, position{}, errors.Join(err, file.Close())
	}
	f, newest := &positionFile{file: file}, position{}
	for i := range int64(2) {
		record := make([]byte, recordBytes)
		if _, err := file.ReadAt(record, i*recordBytes); err != nil || binary.BigEndian.Uint32(record) != crc32.ChecksumIEEE(record[4:]) {
			continue
		}
		writes, length := binary.BigEndian.Uint64(record[4:]), int(binary.BigEndian.Uint16(record[20:]))
		p := position{&pb.Position{}, binary.BigEndian.Uint64(record[12:]), binary.BigEndian.Uint64(record[untilOffset:])}
		if writes > f.writes && length <= untilOffset-headerBytes && proto.Unmarshal(record[headerBytes:][:length], p.at) == nil {
			f.writes, newest = writes, p
		}
	}
	return f, newest, nil
}

func (f *positionFile) close() error { return f.file.Close() }

func (f *positionFile) save(p position) error {
	at, err := proto.Marshal(p.at)
	if len(at) > untilOffset-headerBytes {
		// Only outlandish epochs come to this. Without them a fact that the node holds twice may be sent twice.
		at, err = proto.Marshal(&pb.Position{StoreId: p.at.GetStoreId(), Sequence: p.at.GetSequence()})
	}
	if err != nil {
		return err
	}
	record, writes := make([]byte, recordBytes), f.writes+1
	binary.BigEndian.PutUint64(record[4:], writes)
	binary.BigEndian.PutUint64(record[12:], p.atHub)
	binary.BigEndian.PutUint16(record[20:], uint16(len(at)))
	copy(record[headerBytes:], at)
	binary.BigEndian.PutUint64(record[untilOffset:], p.until)
	binary.BigEndian.PutUint32(record, crc32.ChecksumIEEE(record[4:]))
	if _, err := f.file.WriteAt(record, int64(writes%2)*recordBytes); err != nil {
		return err
	}
	if err := f.file.Sync(); err != nil {
		return err
	}
	f.writes = writes
	return nil
}
