package busserver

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

	"github.com/minio/highwayhash"
)

// NATS keeps a stream in block files, and offers no way to check one without cutting it. A block is a
// row of records, each of these parts, with numbers in little-endian order:
//
//	4 bytes   the record's length; its top bit says that there are headers
//	16 bytes  the sequence and the time      (hashed)
//	2 bytes   the subject's length
//	          the subject                    (hashed)
//	4 bytes   the headers' length, if there are any
//	          the headers and the data       (hashed)
//	8 bytes   the hash
const (
	recordHead    = 22
	recordHash    = 8
	hasHeaders    = 1 << 31
	longestRecord = 32 << 20 // NATS's own bound
)

// soundLength returns how many bytes at the start of a block are whole records with the right hash,
// which is all that NATS would keep. The block is named as "JOURNAL-7", for that is the key of its hashes.
func soundLength(name string, block io.Reader) (length int64, err error) {
	hash := keyedHash(name)
	in := bufio.NewReaderSize(block, 64<<10)
	var record []byte
	for {
		head, err := in.Peek(recordHead)
		if err != nil {
			return length, unlessEnd(err)
		}
		first, subjectEnd := binary.LittleEndian.Uint32(head), recordHead+int(binary.LittleEndian.Uint16(head[20:]))
		size, dataStart := int(first&^hasHeaders), subjectEnd
		if first&hasHeaders != 0 {
			dataStart += 4
		}
		if size > longestRecord || size < dataStart+recordHash {
			return length, nil
		}
		record = slices.Grow(record[:0], size)[:size]
		if _, err := io.ReadFull(in, record); err != nil {
			return length, unlessEnd(err)
		}
		hash.Reset()
		hash.Write(record[4:20])
		hash.Write(record[recordHead:subjectEnd])
		hash.Write(record[dataStart : size-recordHash])
		if !bytes.Equal(hash.Sum(nil), record[size-recordHash:]) {
			return length, nil
		}
		length += int64(size)
	}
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
