package replay

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"

	"github.com/klauspost/compress/s2"
)

const (
	// blockBytes is how much of a track is gathered and compressed at once. Each node of a fleet holds up to that much in memory.
	blockBytes = 16 << 10
	// spoolMemory is how much a spool keeps in memory, compressed, before it begins a file.
	spoolMemory = 16 << 20
	// writeBytes is how much goes to the file at once. A write for each block would cost several times as much.
	writeBytes = 256 << 10
)

// spool keeps tracks that are written all at once, to be read one by one. It is written
// by one goroutine, and after that read by any number. Its file has no name, so nothing is left behind.
type spool struct {
	held    int
	file    *os.File
	written int64
	tail    []byte // whole blocks, which count as lying after the file's end
	scratch []byte
}

// track is a list of entries, numbered from 0.
type track struct {
	blocks  []block
	open    []byte // entries that are in no block yet
	entries int
}

// block is some entries, each after its length, compressed.
type block struct {
	end    int    // the number of the entry after its last
	data   []byte // nil if it is in the file
	offset int64
	size   int
}

// span is the entries of a track from one up to, and without, another.
type span struct{ from, to int }

// add appends an entry, which is given in two parts.
func (s *spool) add(t *track, head, rest []byte) error {
	t.open = append(append(binary.AppendUvarint(t.open, uint64(len(head)+len(rest))), head...), rest...)
	if t.entries++; len(t.open) < blockBytes {
		return nil
	}
	return s.flush(t)
}

// flush makes all of the track readable.
func (s *spool) flush(t *track) (err error) {
	if len(t.open) == 0 {
		return nil
	}
	s.scratch = s2.Encode(s.scratch[:cap(s.scratch)], t.open)
	b := block{end: t.entries, offset: s.written + int64(len(s.tail)), size: len(s.scratch)}
	if s.held+b.size <= spoolMemory {
		b.data, s.held = append(b.data, s.scratch...), s.held+b.size
	} else if err := s.write(s.scratch); err != nil {
		return spoolError{err}
	}
	t.blocks, t.open = append(t.blocks, b), nil
	return nil
}

func (s *spool) write(data []byte) (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "npuguard-histories-"); err != nil {
			return err
		}
		if err := os.Remove(s.file.Name()); err != nil {
			return err
		}
	}
	if s.tail = append(s.tail, data...); len(s.tail) < writeBytes {
		return nil
	}
	if _, err := s.file.WriteAt(s.tail, s.written); err != nil {
		return err
	}
	s.written, s.tail = s.written+int64(len(s.tail)), s.tail[:0]
	return nil
}

// read visits the entries of the spans, which are in order. An entry is valid until visit returns.
func (s *spool) read(t *track, spans []span, visit func(n int, entry []byte) error) (err error) {
	var stored, plain []byte
	n := 0
	for _, b := range t.blocks {
		if len(spans) == 0 || spans[0].from >= b.end {
			n = b.end
			continue
		}
		data := b.data
		switch {
		case data != nil:
		case b.offset >= s.written:
			data = s.tail[b.offset-s.written:][:b.size]
		default:
			stored = append(stored[:0], make([]byte, b.size)...)
			_, err = s.file.ReadAt(stored, b.offset)
			data = stored
		}
		if err == nil {
			plain, err = s2.Decode(plain[:cap(plain)], data)
		}
		if err != nil {
			return spoolError{err}
		}
		for rest := plain; n < b.end && len(spans) > 0; n++ {
			size, width := binary.Uvarint(rest)
			entry := rest[width:][:size]
			if rest = rest[width:][size:]; n < spans[0].from {
				continue
			}
			if err := visit(n, entry); err != nil {
				return err
			}
			if n+1 == spans[0].to {
				spans = spans[1:]
			}
		}
	}
	return nil
}

func (s *spool) close() error {
	if s.file == nil {
		return nil
	}
	return s.file.Close()
}

// spoolError is this machine's fault, and no history's.
type spoolError struct{ cause error }

func (e spoolError) Error() string {
	return fmt.Sprintf("cannot keep the histories in a temporary file (set TMPDIR to a directory with room): %v", e.cause)
}

func isSpoolError(err error) bool { return errors.As(err, &spoolError{}) }
