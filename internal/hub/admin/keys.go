// Package admin is for whoever runs a hub: its keys, the credentials that they sign, and its servers.
package admin

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"github.com/nats-io/nkeys"

	"github.com/npuguard/npuguard/internal/host/durable"
)

// Keys is the directory of a hub's keys. Its folder "server" is all that the servers need;
// the folder "secret" signs credentials, and stays with whoever runs the hub.
type Keys string

const (
	operatorKey = "operator.nk"
	streamsKey  = "streams.nk"
	nodesKey    = "nodes.nk"
	clientsKey  = "clients.nk"
	systemKey   = "system.nk"
	caFile      = "ca.pem" // the certificate and its key
)

// ServerDir returns the folder that the servers read.
func (k Keys) ServerDir() string { return filepath.Join(string(k), "server") }

// SecretDir returns the folder of the keys that sign.
func (k Keys) SecretDir() string { return k.secret("") }

// CA returns the certificate that signs the servers' own.
func (k Keys) CA() string { return filepath.Join(k.ServerDir(), "ca.crt") }

func (k Keys) secret(name string) string { return filepath.Join(string(k), "secret", name) }

func (k Keys) lock() (unlock func(), err error) {
	l := flock.New(k.secret("lock"))
	if err := l.Lock(); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s holds no keys: run \"npuguard hub config\"", k)
	} else if err != nil {
		return nil, err
	}
	return func() { _ = l.Unlock() }, nil
}

// once returns a secret file, which it makes only if there is none.
func (k Keys) once(name string, create func() ([]byte, error)) ([]byte, error) {
	text, err := os.ReadFile(k.secret(name))
	if !errors.Is(err, fs.ErrNotExist) {
		return text, err
	}
	if text, err = create(); err != nil {
		return nil, err
	}
	return text, durable.WriteFile(k.secret(name), text, 0o600)
}

func (k Keys) makeKey(name string, kind nkeys.PrefixByte) error {
	_, err := k.once(name, func() ([]byte, error) {
		pair, err := nkeys.CreatePair(kind)
		if err != nil {
			return nil, err
		}
		return pair.Seed()
	})
	return err
}

func (k Keys) key(name string) (pair nkeys.KeyPair, public string, err error) {
	seed, err := os.ReadFile(k.secret(name))
	if err != nil {
		return nil, "", err
	}
	if pair, err = nkeys.FromSeed(bytes.TrimSpace(seed)); err != nil {
		return nil, "", fmt.Errorf("read %s: %w", k.secret(name), err)
	}
	public, err = pair.PublicKey()
	return pair, public, err
}
