package uplink

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"

	"github.com/npuguard/npuguard/internal/host/durable"
)

// progress is how much of the record the hub has.
type progress struct {
	Record string `json:"record"` // its id
	Copy   int    `json:"copy"`   // the copy at the hub that it has taken
	Serial uint64 `json:"serial"` // the hub has every entry up to this
	AtHub  uint64 `json:"atHub"`  // the hub's sequence of the last write that is known to have arrived
	// Sending says that later writes may have arrived too.
	Sending bool `json:"sending"`
}

// readProgress takes a file that is damaged for none. The record then goes to another copy, and the hub's readers join the two.
func readProgress(path string) (progress, error) {
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return progress{}, err
	}
	var p progress
	if whole := json.Unmarshal(text, &p) == nil; !whole {
		p = progress{}
	}
	return p, nil
}

func (p progress) write(path string) error {
	text, err := json.Marshal(p)
	if err != nil {
		return err
	}
	return durable.WriteFile(path, text, 0o600)
}
