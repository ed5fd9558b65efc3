package admin

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/npuguard/npuguard/internal/host/durable"
)

const (
	ledgerFile = "issued.jsonl"
	// recordStart begins every record. JSON escapes a quote inside a string, so it occurs nowhere else.
	recordStart = `{"who":`
)

// record is a line of the ledger: a credential that was issued, or one that was revoked.
type record struct {
	Who     string    `json:"who"`
	Key     string    `json:"key"`
	At      time.Time `json:"at"`
	Revoked bool      `json:"revoked,omitempty"`
	Barred  bool      `json:"barred,omitempty"` // the key is revoked for credentials to come too, until its next record
}

// note returns once the records are on disk.
func (k Keys) note(records ...record) error {
	var text bytes.Buffer
	for _, r := range records {
		if err := json.NewEncoder(&text).Encode(r); err != nil {
			return err
		}
	}
	f, err := os.OpenFile(k.secret(ledgerFile), os.O_CREATE|os.O_APPEND|os.O_RDWR, 0o600)
	if err != nil {
		return err
	}
	if err = endLine(f); err == nil {
		_, err = f.Write(text.Bytes())
	}
	return errors.Join(err, f.Sync(), f.Close(), durable.SyncDir(k.SecretDir()))
}

// endLine keeps a torn record from running into the next.
func endLine(f *os.File) error {
	size, err := f.Seek(0, io.SeekEnd)
	if err != nil || size == 0 {
		return err
	}
	var last [1]byte
	if _, err = f.ReadAt(last[:], size-1); err == nil && last[0] != '\n' {
		_, err = f.WriteString("\n")
	}
	return err
}

// ledger passes over what a power cut or a full disk has torn. The command that wrote it failed, so
// nothing rests on it. Other damage is refused: it might hide a revocation.
func (k Keys) ledger() (records []record, err error) {
	text, err := os.ReadFile(k.secret(ledgerFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for i, line := range strings.Split(string(text), "\n") {
		// A stored ledger may have a whole record on the line of a torn one.
		for part := range strings.SplitSeq(strings.ReplaceAll(line, recordStart, "\n"+recordStart), "\n") {
			var r record
			// A file that grew before its data was written reads as zeros.
			switch err := json.NewDecoder(strings.NewReader(strings.TrimRight(part, "\x00"))).Decode(&r); {
			case err == nil:
				records = append(records, r)
			case !errors.Is(err, io.ErrUnexpectedEOF) && !errors.Is(err, io.EOF):
				return nil, fmt.Errorf("line %d of %s is damaged; mend it, or take it from a backup: %w", i+1, k.secret(ledgerFile), err)
			}
		}
	}
	return records, nil
}
