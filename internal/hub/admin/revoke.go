package admin

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/jwt/v2"

	"github.com/npuguard/npuguard/internal/hub"
	"github.com/npuguard/npuguard/internal/model/role"
)

// endOfTime, in Unix seconds, is after the issue of any credential.
const endOfTime = 1 << 40

// ErrNotOnRecord means that [Keys.Issue] has made no credential under a name.
var ErrNotOnRecord = errors.New("no credential is on record")

// Revoke withdraws the credentials that were issued or lent to id, or only those issued before the newest.
// It returns how many of the issued it withdrew. That takes effect when the servers have read their folder again.
func (k Keys) Revoke(id hub.Identity, keepNewest bool) (count int, err error) {
	err = k.amend(func(records []record) (fresh []record, err error) {
		if err := id.Check(); err != nil {
			return nil, err
		}
		issued := slices.DeleteFunc(slices.Clone(records), func(r record) bool { return r.Revoked || r.Who != id.String() })
		if len(issued) == 0 {
			return nil, fmt.Errorf("%w for %s in %s", ErrNotOnRecord, id, k)
		}
		if keepNewest {
			issued = issued[:len(issued)-1]
		}
		revoked := revocations(records)
		for _, r := range issued {
			if !revoked[r.Key].Revoked {
				fresh = append(fresh, r.revoked())
			}
		}
		if count = len(fresh); keepNewest {
			return fresh, nil
		}
		lent, err := k.lentRecord(id, revoked)
		return append(fresh, lent.revoked()), err
	})
	return count, err
}

// RevokeLent withdraws all that [Keys.Lend] has given to id so far, wherever it ran.
func (k Keys) RevokeLent(id hub.Identity) error {
	return k.amend(func(records []record) ([]record, error) {
		lent, err := k.lentRecord(id, revocations(records))
		return []record{lent.revoked()}, err
	})
}

// Bar makes the hub refuse whatever has been lent to these, and whatever will be. For one that
// was barred and is not among them, what has been lent so far stays revoked.
func (k Keys) Bar(ids []hub.Identity) error {
	return k.amend(func(records []record) (fresh []record, err error) {
		revoked, barred := revocations(records), map[string]record{}
		for _, id := range ids {
			lent, err := k.lentRecord(id, revoked)
			if err != nil {
				return nil, err
			}
			barred[lent.Key] = lent
		}
		change := maps.Clone(revoked)
		maps.Copy(change, barred)
		for key, r := range change {
			if _, wanted := barred[key]; wanted != r.Barred {
				r.Barred = wanted
				fresh = append(fresh, r.revoked())
			}
		}
		return fresh, nil
	})
}

// amend adds revocations to the ledger, and then to the servers' folder.
func (k Keys) amend(choose func([]record) ([]record, error)) error {
	unlock, err := k.lock()
	if err != nil {
		return err
	}
	defer unlock()
	records, err := k.ledger()
	if err != nil {
		return err
	}
	fresh, err := choose(records)
	if err != nil {
		return err
	}
	if err := k.note(fresh...); err != nil {
		return err
	}
	return k.writeAccounts()
}

// lentRecord returns where the key that is lent to id stands.
func (k Keys) lentRecord(id hub.Identity, revoked map[string]record) (record, error) {
	pair, err := k.lentKey(id)
	if err != nil {
		return record{}, err
	}
	key, err := pair.PublicKey()
	r := revoked[key]
	r.Who, r.Key = id.String(), key
	return r, err
}

// revoked covers what was issued up to now, or up to the record's own time if the clock has been set back.
func (r record) revoked() record {
	r.At, r.Revoked = time.Unix(max(r.At.Unix(), time.Now().Unix()), 0).UTC(), true
	return r
}

// revocations returns the last one of each key.
func revocations(records []record) map[string]record {
	last := map[string]record{}
	for _, r := range records {
		if r.Revoked {
			last[r.Key] = r
		}
	}
	return last
}

// applyRevocations writes the ledger's into the accounts, which are known by the names of their keys.
func applyRevocations(records []record, accounts map[string]*jwt.AccountClaims) {
	for key, r := range revocations(records) {
		if r.Barred {
			r.At = time.Unix(endOfTime, 0)
		}
		who, _, _ := strings.Cut(r.Who, "/")
		accounts[accountKey(role.Role(who))].RevokeAt(key, r.At)
	}
}
