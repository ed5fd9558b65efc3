package bus

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
)

// maxCredential is far above the 200 bytes that the bus writes.
const maxCredential = 64 << 10

// Credential is the content of creds/<role>/nats.json: all that a client needs to join a node's bus.
type Credential struct {
	URL         string `json:"url"`
	User        string `json:"user"`
	Password    string `json:"password"`
	InboxPrefix string `json:"inbox_prefix"`
	Node        string `json:"node"`
}

// ReadCredential reads the file at path.
func ReadCredential(path string) (Credential, error) {
	var c Credential
	f, err := os.Open(path)
	if err != nil {
		return c, err
	}
	defer f.Close()
	if err := json.NewDecoder(io.LimitReader(f, maxCredential)).Decode(&c); err != nil {
		return c, fmt.Errorf("%s is not a credential: %w", path, err)
	}
	return c, nil
}
