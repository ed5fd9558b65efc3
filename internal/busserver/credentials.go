package busserver

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/role"
	"github.com/npuguard/npuguard/internal/statedir"
)

type credentials map[role.Role]bus.Credential

// loadCredentials keeps the passwords that exist, so that copies given to outside
// clients go on working. Deleting a role's file and restarting the bus rotates it.
func loadCredentials(dir statedir.Dir, node string) credentials {
	creds := credentials{}
	for _, r := range role.All() {
		c, err := bus.ReadCredential(dir.Credential(r))
		if err != nil || c.Password == "" {
			c.Password = rand.Text()
		}
		c.User, c.InboxPrefix, c.Node = string(r), bus.Inbox(r), node
		creds[r] = c
	}
	return creds
}

// write leaves a file that is already right alone, and with it any owner or mode that an administrator gave it.
func (creds credentials) write(dir statedir.Dir, url string) error {
	for r, c := range creds {
		c.URL = url
		path := dir.Credential(r)
		if old, err := bus.ReadCredential(path); err == nil && old == c {
			continue
		}
		data, err := json.MarshalIndent(c, "", "  ")
		if err != nil {
			return err
		}
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := renameio.WriteFile(path, append(data, '\n'), 0o600, renameio.WithTempDir(filepath.Dir(path))); err != nil {
			return fmt.Errorf("write the %s credential: %w", r, err)
		}
	}
	return nil
}
