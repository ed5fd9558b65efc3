package hub

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nkeys"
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
	ledgerFile  = "issued.jsonl"
)

// ServerDir returns the folder that the servers read.
func (k Keys) ServerDir() string { return filepath.Join(string(k), "server") }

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

func writeFile(path string, data []byte, mode fs.FileMode) error {
	return renameio.WriteFile(path, data, mode, renameio.WithTempDir(filepath.Dir(path)))
}

// makeKey leaves a key that exists alone.
func (k Keys) makeKey(name string, kind nkeys.PrefixByte) error {
	if _, err := os.Stat(k.secret(name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	_, seed, err := newKey(kind)
	if err != nil {
		return err
	}
	return writeFile(k.secret(name), seed, 0o600)
}

func newKey(kind nkeys.PrefixByte) (public string, seed []byte, err error) {
	pair, err := nkeys.CreatePair(kind)
	if err != nil {
		return "", nil, err
	}
	if public, err = pair.PublicKey(); err != nil {
		return "", nil, err
	}
	seed, err = pair.Seed()
	return public, seed, err
}

func (k Keys) key(name string) (pair nkeys.KeyPair, public string, err error) {
	seed, err := readFile(k.secret(name))
	if err != nil {
		return nil, "", err
	}
	if pair, err = nkeys.FromSeed(bytes.TrimSpace(seed)); err != nil {
		return nil, "", fmt.Errorf("read %s: %w", k.secret(name), err)
	}
	public, err = pair.PublicKey()
	return pair, public, err
}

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

// Issue returns a new credentials file, which a running hub accepts at once. A life of 0 never ends.
func (k Keys) Issue(id Identity, life time.Duration) ([]byte, error) {
	unlock, err := k.lock()
	if err != nil {
		return nil, err
	}
	defer unlock()
	text, public, err := k.credential(id, life)
	if err != nil {
		return nil, err
	}
	return text, k.note(record{Who: id.String(), Key: public, At: time.Now().UTC()})
}

// credential signs a credentials file, and returns its public key too.
func (k Keys) credential(id Identity, life time.Duration) ([]byte, string, error) {
	if err := id.check(); err != nil {
		return nil, "", err
	}
	account, _, err := k.key(accountKey(id.Role))
	if err != nil {
		return nil, "", err
	}
	public, seed, err := newKey(nkeys.PrefixByteUser)
	if err != nil {
		return nil, "", err
	}
	claims := jwt.NewUserClaims(public)
	claims.Name = id.String()
	claims.Pub.Allow, claims.Sub.Allow = id.permissions()
	if id.Role != NodeRole {
		claims.AllowedConnectionTypes.Add(jwt.ConnectionTypeStandard)
	}
	if life != 0 {
		claims.Expires = time.Now().Add(life).Unix()
	}
	token, err := claims.Encode(account)
	if err != nil {
		return nil, "", err
	}
	text, err := jwt.FormatUserConfig(token, seed)
	return text, public, err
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
