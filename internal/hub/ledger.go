package hub

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"
)

const ledgerFile = "issued.jsonl"

// record is a line of the ledger: a credential that was issued, or one that was revoked.
type record struct {
	Who     string    `json:"who"`
	Key     string    `json:"key"`
	At      time.Time `json:"at"`
	Revoked bool      `json:"revoked,omitempty"`
}

func (k Keys) note(records ...record) error {
	var text bytes.Buffer
	for _, r := range records {
		if err := json.NewEncoder(&text).Encode(r); err != nil {
			return err
		}
	}
	f, err := os.OpenFile(k.secret(ledgerFile), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(text.Bytes())
	return errors.Join(err, f.Sync(), f.Close())
}

func (k Keys) ledger() (records []record, err error) {
	text, err := os.ReadFile(k.secret(ledgerFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for line := range bytes.Lines(text) {
		var r record
		if err := json.Unmarshal(line, &r); err != nil {
			return nil, fmt.Errorf("line %d of %s: %w", len(records)+1, k.secret(ledgerFile), err)
		}
		records = append(records, r)
	}
	return records, nil
}

// Revoke withdraws the credentials issued to id, or all but the newest, and returns how many
// it withdrew. That takes effect when the servers have read their folder again.
func (k Keys) Revoke(id Identity, keepNewest bool) (int, error) {
	if err := id.check(); err != nil {
		return 0, err
	}
	unlock, err := k.lock()
	if err != nil {
		return 0, err
	}
	defer unlock()
	records, err := k.ledger()
	if err != nil {
		return 0, err
	}
	var issued, fresh []record
	revoked := map[string]bool{}
	for _, r := range records {
		if r.Revoked {
			revoked[r.Key] = true
		} else if r.Who == id.String() {
			issued = append(issued, r)
		}
	}
	if len(issued) == 0 {
		return 0, fmt.Errorf("no credential was issued to %s with the keys in %s", id, k)
	}
	if keepNewest {
		issued = issued[:len(issued)-1]
	}
	for _, r := range issued {
		if !revoked[r.Key] {
			// A revocation covers what was issued up to its time, which a clock that was set back would miss.
			r.At, r.Revoked = time.Unix(max(r.At.Unix(), time.Now().Unix()), 0).UTC(), true
			fresh = append(fresh, r)
		}
	}
	if err := k.note(fresh...); err != nil {
		return 0, err
	}
	return len(fresh), k.writeAccounts()
}
