package hub

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/nats-io/jwt/v2"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/npuguard/npuguard/internal/model/role"
)

// The roles that exist only at the hub. The others are the observer, the operator and the cmwriter.
const (
	NodeRole  role.Role = "node"  // one node's bus
	AdminRole role.Role = "admin" // makes the streams
)

// maxFile bounds a credential or a bundle of certificates, in bytes.
const maxFile = 1 << 20

// CheckName refuses what Kubernetes would not call a node, and with it all that has a meaning in a subject.
func CheckName(name string) error {
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return fmt.Errorf("%.80q is not a name: use at most %d lower-case letters, digits, dashes and dots", name, validation.DNS1123SubdomainMaxLength)
	}
	return nil
}

// Identity is whom a credential speaks for.
type Identity struct {
	Role role.Role
	Name string // the node's; for another role, a label by which to revoke it
}

func (id Identity) String() string { return string(id.Role) + "/" + id.Name }

// ParseIdentity reads ROLE/NAME.
func ParseIdentity(text string) (Identity, error) {
	r, name, _ := strings.Cut(text, "/")
	id := Identity{role.Role(r), name}
	return id, id.Check()
}

// Check refuses a role that the hub does not have, and a name that is none.
func (id Identity) Check() error {
	if !slices.Contains([]role.Role{NodeRole, role.Observer, role.Operator, role.Cmwriter, AdminRole}, id.Role) {
		return fmt.Errorf("%.40q is no role at the hub: use node, observer, operator, cmwriter or admin", id.Role)
	}
	return CheckName(id.Name)
}

// ReadCredential returns whom a NATS credentials file from package admin names. Only the hub can tell whether it is valid.
func ReadCredential(path string) (Identity, error) {
	text, err := readFile(path)
	if err != nil {
		return Identity{}, err
	}
	id, err := parseCredential(text)
	if err != nil {
		return id, fmt.Errorf("%s is not a credential from \"npuguard hub issue\": %w", path, err)
	}
	return id, nil
}

func parseCredential(text []byte) (Identity, error) {
	token, err := jwt.ParseDecoratedJWT(text)
	if err != nil {
		return Identity{}, err
	}
	claims, err := jwt.DecodeUserClaims(token)
	if err != nil {
		return Identity{}, err
	}
	if _, err := jwt.ParseDecoratedUserNKey(text); err != nil {
		return Identity{}, err
	}
	return ParseIdentity(claims.Name)
}

func readFile(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, maxFile+1))
	if err == nil && len(text) > maxFile {
		err = fmt.Errorf("%s is larger than %d bytes", path, maxFile)
	}
	return text, err
}
