package bus

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/hub"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/services/bus/uplink"
)

const (
	// linkAccount is all that the hub can see of a bus. It has no JetStream and one user, the
	// forwarder, so nothing crosses but what that relays.
	linkAccount = "HUB"
	linkTimeout = 10 * time.Second
	// linkPing finds a connection that has died without a word, after three of them.
	linkPing = 5 * time.Second
)

// CheckHub refuses a way to the hub that cannot work. A credential that is not there yet is no
// mistake: the node must look after its chips meanwhile.
func CheckHub(a hub.Access, node string) error {
	if a == (hub.Access{}) {
		return nil
	}
	if a.URL == "" || a.Credential == "" {
		return errors.New("a hub needs both --hub-url and --hub-credential")
	}
	if _, err := a.URLs(); err != nil {
		return fmt.Errorf("--hub-url: %w", err)
	}
	if _, err := a.TLS(); err != nil {
		return fmt.Errorf("--hub-ca: %w", err)
	}
	switch cred, err := hub.ReadCredential(a.Credential); {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return fmt.Errorf("--hub-credential: %w", err)
	case cred != hub.Identity{Role: hub.NodeRole, Name: node}:
		return fmt.Errorf("--hub-credential is that of %s, not of node/%s", cred, node)
	}
	return nil
}

// link is the bus's side of its connection to the hub.
type link struct {
	cfg      Config
	password string
}

// newLink makes the server a leaf node of the hub. It returns nil if there is none.
func newLink(cfg Config, opts *server.Options) (*link, error) {
	if cfg.Hub.URL == "" {
		return nil, nil
	}
	urls, err := cfg.Hub.URLs()
	if err != nil {
		return nil, err
	}
	secure, err := cfg.Hub.TLS()
	if err != nil {
		return nil, err
	}
	// The hub replaces a link by a new one with the same names of server and account, whatever its
	// credential. With a name that no other node can guess, only this bus can replace its own.
	l, account := &link{cfg, rand.Text()}, server.NewAccount(linkAccount+"-"+rand.Text())
	opts.Accounts = append(opts.Accounts, account)
	opts.Users = append(opts.Users, &server.User{Username: linkAccount, Password: l.password, Account: account})
	opts.LeafNode = server.LeafNodeOpts{PingInterval: linkPing, Remotes: []*server.RemoteLeafOpts{{
		LocalAccount: account.Name, URLs: urls, Credentials: cfg.Hub.Credential, // read again for each connection
		TLS: true, TLSConfig: secure, TLSTimeout: linkTimeout.Seconds(), FirstInfoTimeout: linkTimeout, DialTimeout: linkTimeout / 2,
		Compression: server.CompressionOpts{Mode: server.CompressionOff},
	}}}
	return l, nil
}

// start runs the forwarder until the context ends, and returns what waits for it.
func (l *link) start(ctx context.Context, ns *server.Server, conn *bus.Conn, streams *streams) (stop func(), err error) {
	nc, err := nats.Connect("", nats.InProcessServer(ns), nats.UserInfo(linkAccount, l.password), nats.CustomInboxPrefix(hub.NodeInbox(l.cfg.Node)))
	if err != nil {
		return nil, err
	}
	wait, err := uplink.Start(ctx, uplink.Config{
		Bus: conn, Local: streams.nc, Uplink: hub.NewUplink(nc, l.cfg.Node), Append: streams.append,
		PositionFile: filepath.Join(l.cfg.Dir.Service(role.Bus), "forwarded"), Clock: l.cfg.Clock, Log: l.cfg.Log,
		Link: func() uint64 {
			if leafs, err := ns.Leafz(nil); err == nil && len(leafs.Leafs) > 0 {
				return leafs.Leafs[0].ID
			}
			return 0
		},
	})
	if err != nil {
		nc.Close()
		return nil, err
	}
	return func() { wait(); nc.Close() }, nil
}
