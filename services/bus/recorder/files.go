package recorder

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/host/durable"
	"github.com/npuguard/npuguard/internal/model/pick"
)

// spareSuffix ends the name of a file's second copy. The journal cannot make a year again, so one bad sector must not cost it.
const spareSuffix = ".spare"

var errDamaged = errors.New("neither copy of a file of the record can be read")

// files keeps messages on disk, each twice and behind its checksum.
type files struct {
	folder   string
	log      *slog.Logger
	makeRoom func(bytes int64)
}

// names lists what has a copy, and removes what a crash has left half written.
func (f files) names() (names []string, err error) {
	found, err := os.ReadDir(f.folder)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, file := range found {
		if strings.HasPrefix(file.Name(), ".") {
			_ = os.Remove(filepath.Join(f.folder, file.Name())) // it only takes room
		} else {
			names = append(names, strings.TrimSuffix(file.Name(), spareSuffix))
		}
	}
	return pick.Ascending(names), err
}

func (f files) write(name string, m proto.Message) error {
	data, err := proto.MarshalOptions{}.MarshalAppend(make([]byte, crc32.Size), m)
	if err != nil {
		return err
	}
	binary.BigEndian.PutUint32(data, crc32.ChecksumIEEE(data[crc32.Size:]))
	if err := f.put(name, data); err != nil {
		return err
	}
	return f.put(name+spareSuffix, data)
}

func (f files) put(name string, data []byte) error {
	f.makeRoom(int64(len(data)))
	if err := durable.MkdirAll(f.folder, 0o750); err != nil {
		return err
	}
	return durable.WriteFile(filepath.Join(f.folder, name), data, 0o600)
}

// read takes the first sound copy, and mends the other by it. If there is none, both are set aside.
func (f files) read(name string, m proto.Message) error {
	first, err := f.sound(name)
	spare, spareErr := f.sound(name + spareSuffix)
	if err := errors.Join(err, spareErr); err != nil && first == nil && spare == nil {
		return err
	}
	switch {
	case first == nil && spare == nil:
		kept := filepath.Join(filepath.Dir(f.folder), "damaged-"+time.Now().UTC().Format("20060102T150405.000Z"), filepath.Base(f.folder))
		f.log.Error("part of the record cannot be read", "file", name, "set_aside", kept)
		for _, file := range []string{name, name + spareSuffix} {
			if _, err := os.Lstat(filepath.Join(f.folder, file)); err == nil && durable.MkdirAll(kept, 0o750) == nil {
				_ = os.Rename(filepath.Join(f.folder, file), filepath.Join(kept, file)) // or else it is written over
			}
		}
		return errDamaged
	case first == nil:
		f.log.Warn("a file of the record cannot be read, so its spare is used", "file", name)
		first, _ = spare, f.put(name, spare) // the next reading tries again
	case !bytes.Equal(first, spare):
		_ = f.put(name+spareSuffix, first) // the same
	}
	return proto.Unmarshal(first[crc32.Size:], m)
}

// sound returns nil for a file that is missing or damaged. Only one that cannot be opened gives an error, as that may pass.
func (f files) sound(name string) ([]byte, error) {
	file, err := os.Open(filepath.Join(f.folder, name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var content bytes.Buffer
	_, _ = content.ReadFrom(file) // what is cut short fails its checksum
	data := content.Bytes()
	if len(data) <= crc32.Size || binary.BigEndian.Uint32(data) != crc32.ChecksumIEEE(data[crc32.Size:]) {
		return nil, nil
	}
	return data, nil
}
