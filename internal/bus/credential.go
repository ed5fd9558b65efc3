package bus

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
)

// maxCredential is far above the 800 bytes that the bus writes.
const maxCredential = 64 << 10

// Credential is the content of creds/<role>/nats.json: all that a client needs to join a node's bus.
type Credential struct {
	URL         string `json:"url"`
	User        string `json:"user"`
	Password    string `json:"password"`
	InboxPrefix string `json:"inbox_prefix"`
	Node        string `json:"node"`
	// Certificate is the bus's own, in PEM. Trust it alone, and begin each connection with the TLS handshake.
	Certificate string `json:"certificate"`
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

// AwaitCredential is [ReadCredential] that waits for the bus to write the file. One that
// is there and cannot be used is an error at once, since waiting would not mend it.
func AwaitCredential(ctx context.Context, path string, log *slog.Logger) (c Credential, err error) {
	stopped := Retry(ctx, log, "waiting for the bus to write the credential", func() error {
		if c, err = ReadCredential(path); errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	})
	if stopped != nil {
		return c, fmt.Errorf("%w: %w", stopped, err)
	}
	return c, err
}
