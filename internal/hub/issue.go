package hub

import (
	"errors"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nkeys"
)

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

// Lend is [Keys.Issue] for a credential that is on no record, and so ends only by running out. It writes nothing.
func (k Keys) Lend(id Identity, life time.Duration) ([]byte, error) {
	if life <= 0 {
		return nil, errors.New("a credential that cannot be revoked must expire")
	}
	text, _, err := k.credential(id, life)
	return text, err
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
