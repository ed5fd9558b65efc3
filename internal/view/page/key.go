package page

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/host/statedir"
	"github.com/npuguard/npuguard/internal/model/role"
)

// KeyLife is how long a key works.
const KeyLife = time.Hour

// NewKey returns a key that lets a browser read hook output, and nothing else. A browser cannot verify
// who listens on the page's port, so it is never given the password from which the key is made.
func NewKey(cred bus.Credential, now time.Time) string {
	return sign(cred, now.Add(KeyLife).Unix())
}

func sign(cred bus.Credential, ends int64) string {
	mac := hmac.New(sha256.New, []byte(cred.Password))
	_, _ = fmt.Fprint(mac, "hook output until ", ends) // a hash takes all
	return fmt.Sprintf("%d-%x", ends, mac.Sum(nil)[:16])
}

// hasKey reads the credentials afresh, so that a key ends with the password that made it.
func hasKey(r *http.Request, dir statedir.Dir, now time.Time) bool {
	key, _ := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	seconds, _, _ := strings.Cut(key, "-")
	ends, err := strconv.ParseInt(seconds, 10, 64)
	if err != nil || ends <= now.Unix() {
		return false
	}
	for _, reader := range []role.Role{role.Observer, role.Operator} { // they can read the same output from the journal
		path := dir.Credential(reader)
		cred, err := bus.ReadCredential(path)
		if err == nil && cred.Password != "" && statedir.CheckCredential(path) == nil && hmac.Equal([]byte(key), []byte(sign(cred, ends))) {
			return true
		}
	}
	return false
}
