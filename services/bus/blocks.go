package bus

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"hash"
	"io"
	"slices"
	"time"

	"github.com/minio/highwayhash"
)

// NATS keeps a stream in block files, and offers no way to check one without cutting it. A block is a
// row of records, each of these parts, with numbers in little-endian order:
//
//	4 bytes   the record's length; its top bit says that there are headers
//	16 bytes  the sequence and the time      (hashed); the sequence's top two bits mark deletions
//	2 bytes   the subject's length
//	          the subject                    (hashed)
//	4 bytes   the headers' length, if there are any
//	          the headers and the data       (hashed)
//	8 bytes   the hash
const (
	recordHead    = 22
	recordHash    = 8
	hasHeaders    = 1 << 31
	tombstoneBit  = 1 << 62
	emptyRecord   = recordHead + recordHash
	longestRecord = 32 << 20 // NATS's own bound
)

// run is a row of whole records with the right hash.
type run struct {
	length int64
	last   uint64 // the highest sequence among them
}

// soundRun reads the run at the start of a block, which is all that NATS would keep.
// The block is named as "JOURNAL-7", for that is the key of its hashes.
func soundRun(name string, block io.Reader) (sound run, err error) {
	hash := keyedHash(name)
	in := bufio.NewReaderSize(block, 64<<10)
	var record []byte
	for {
		head, err := in.Peek(recordHead)
		if err != nil {
			return sound, unlessEnd(err)
		}
		first, subjectEnd := binary.LittleEndian.Uint32(head), recordHead+int(binary.LittleEndian.Uint16(head[20:]))
		size, dataStart := int(first&^hasHeaders), subjectEnd
		if first&hasHeaders != 0 {
			dataStart += 4
		}
		if size > longestRecord || size < dataStart+recordHash {
			return sound, nil
		}
		record = slices.Grow(record[:0], size)[:size]
		if _, err := io.ReadFull(in, record); err != nil {
			return sound, unlessEnd(err)
		}
		hash.Reset()
		hash.Write(record[4:20])
		hash.Write(record[recordHead:subjectEnd])
		hash.Write(record[dataStart : size-recordHash])
		if !bytes.Equal(hash.Sum(nil), record[size-recordHash:]) {
			return sound, nil
		}
		sound = run{sound.length + int64(size), max(sound.last, sequenceOf(record))}
	}
}

func sequenceOf(record []byte) uint64 { return binary.LittleEndian.Uint64(record[4:]) % tombstoneBit }

// rescue returns the sound records that follow a bad one, the highest of their sequences, and what is left after them.
func rescue(name string, damaged []byte) (records []byte, last uint64, tail []byte) {
	tail = damaged
	for from := 1; from+recordHead < len(tail); from++ {
		// A length may be damaged too, so a record is found by its subject.
		skip := bytes.Index(tail[from+recordHead:], []byte("npuguard."))
		if skip < 0 {
			break
		}
		from += skip
		if sound, _ := soundRun(name, bytes.NewReader(tail[from:])); sound.length > 0 { // memory is always readable
			end := from + int(sound.length)
			records, last, tail, from = append(records, tail[from:end]...), max(last, sound.last), tail[end:], 0
		}
	}
	return records, last, tail
}

// torn reports whether the bytes are only the start of the record that was due after the given sequence.
func torn(name string, tail []byte, after uint64) bool {
	if len(tail) < emptyRecord {
		return true
	}
	first := binary.LittleEndian.Uint32(tail)
	if sequenceOf(tail) != after+1 || int(first&^hasHeaders) <= len(tail) {
		return false
	}
	// The length is not hashed, and may be all that is wrong with a whole record.
	whole := binary.LittleEndian.AppendUint32(nil, uint32(len(tail))|first&hasHeaders)
	sound, _ := soundRun(name, bytes.NewReader(append(whole, tail[4:]...))) // memory is always readable
	return sound.length == 0
}

// tombstone returns a record that holds no message. NATS goes on after its sequence if it is alone in the last block.
func tombstone(name string, sequence uint64, at time.Time) []byte {
	record := binary.LittleEndian.AppendUint32(nil, emptyRecord)
	record = binary.LittleEndian.AppendUint64(record, sequence|tombstoneBit)
	record = binary.LittleEndian.AppendUint64(record, uint64(at.UnixNano()))
	hash := keyedHash(name)
	hash.Write(record[4:])
	return hash.Sum(append(record, 0, 0))
}

// soundSettings reports whether the sum is that of the named stream's settings.
func soundSettings(stream string, settings, sum []byte) bool {
	hash := keyedHash(stream)
	hash.Write(settings)
	return hex.EncodeToString(hash.Sum(nil)) == string(sum)
}

func keyedHash(name string) hash.Hash64 {
	key := sha256.Sum256([]byte(name))
	h, _ := highwayhash.New64(key[:]) // fails only for a key of another length
	return h
}

func unlessEnd(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil
	}
	return err
}
