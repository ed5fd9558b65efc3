package admin

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/sha256"
	"errors"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nkeys"

	"github.com/npuguard/npuguard/internal/hub"
)

// Issue returns a new credentials file, which a running hub accepts at once. A life of 0 never ends.
func (k Keys) Issue(id hub.Identity, life time.Duration) ([]byte, error) {
	unlock, err := k.lock()
	if err != nil {
		return nil, err
	}
	defer unlock()
	user, err := nkeys.CreateUser()
	if err != nil {
		return nil, err
	}
	text, public, err := k.credential(id, user, life)
	if err != nil {
		return nil, err
	}
	return text, k.note(record{Who: id.String(), Key: public, At: time.Now().UTC()})
}

// Lend is [Keys.Issue] for a credential that is on no record, and so must run out. It writes nothing.
func (k Keys) Lend(id hub.Identity, life time.Duration) ([]byte, error) {
	if life <= 0 {
		return nil, errors.New("a credential that is on no record must expire")
	}
	user, err := k.lentKey(id)
	if err != nil {
		return nil, err
	}
	text, _, err := k.credential(id, user, life)
	return text, err
}

// lentKey is in every credential that is lent to id. NATS revokes by key and time of issue, so with
// a key that follows from the name and the account's secret, a name is enough to revoke them all.
func (k Keys) lentKey(id hub.Identity) (nkeys.KeyPair, error) {
	if err := id.Check(); err != nil {
		return nil, err
	}
	account, _, err := k.key(accountKey(id.Role))
	if err != nil {
		return nil, err
	}
	secret, err := account.Seed()
	if err != nil {
		return nil, err
	}
	seed, err := hkdf.Key(sha256.New, secret, nil, "npuguard lent credential "+id.String(), ed25519.SeedSize)
	if err != nil {
		return nil, err
	}
	return nkeys.FromRawSeed(nkeys.PrefixByteUser, seed)
}

// credential signs a credentials file, and returns its public key too.
func (k Keys) credential(id hub.Identity, user nkeys.KeyPair, life time.Duration) ([]byte, string, error) {
	if err := id.Check(); err != nil {
		return nil, "", err
	}
	account, _, err1 := k.key(accountKey(id.Role))
	public, err2 := user.PublicKey()
	seed, err3 := user.Seed()
	if err := errors.Join(err1, err2, err3); err != nil {
		return nil, "", err
	}
	claims := jwt.NewUserClaims(public)
	claims.Name = id.String()
	claims.Pub.Allow, claims.Sub.Allow = id.Permissions()
	if id.Role != hub.NodeRole {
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
