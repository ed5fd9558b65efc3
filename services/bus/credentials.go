package bus

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/google/renameio/v2"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/host/statedir"
	"github.com/npuguard/npuguard/internal/model/role"
)

type credentials map[role.Role]bus.Credential

// loadCredentials gives the services new passwords. Another program can hold the port only while the
// bus is down, so whatever a service has told it is worthless from here on. Outside roles keep theirs,
// so that copies go on working: deleting such a file and restarting the bus changes it.
// On a disk that takes no write, all keep theirs.
func loadCredentials(dir statedir.Dir, node string, id identity, writable bool) credentials {
	creds := credentials{}
	for _, r := range role.All() {
		c, err := bus.ReadCredential(dir.Credential(r))
		if err != nil || c.Password == "" || (isService(r) && writable) {
			c.Password = rand.Text()
		}
		c.User, c.InboxPrefix, c.Node, c.Certificate = string(r), bus.Inbox(r), node, id.public()
		creds[r] = c
	}
	return creds
}

func isService(r role.Role) bool { return slices.Contains(role.Services(), r) }

// write is for a bus that holds its port: before that, a new password could be sent to another program.
func (creds credentials) write(dir statedir.Dir, url string) error {
	for r, c := range creds {
		c.URL = url
		path := dir.Credential(r)
		old, unreadable := bus.ReadCredential(path)
		if unreadable == nil && old == c {
			continue
		}
		text, err := json.MarshalIndent(c, "", "  ")
		if err != nil {
			return err
		}
		text = append(text, '\n')
		if unreadable == nil && overwrite(path, text, !isService(r)) == nil {
			continue
		}
		if err := replaceSecret(path, text); err != nil {
			return fmt.Errorf("write the %s credential: %w", r, err)
		}
	}
	return nil
}

// overwrite keeps the owner, group and ACL that an administrator gave a file, and needs no room on a
// full disk. It is one write within one block, padded so that nothing of the old text is left.
func overwrite(path string, text []byte, durable bool) error {
	f, err := os.OpenFile(path, os.O_WRONLY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	info, err := f.Stat()
	if err == nil {
		_, err = f.Write(append(text, bytes.Repeat([]byte{' '}, max(0, int(info.Size())-len(text)))...))
	}
	if err == nil && durable {
		err = f.Sync()
	}
	return errors.Join(err, f.Close())
}

func replaceSecret(path string, text []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }()
	if _, err := file.Write(text); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}
