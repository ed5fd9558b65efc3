package bus

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	mathrand "math/rand/v2"
	"path/filepath"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/host/wakeup"
	"github.com/npuguard/npuguard/internal/hub"
	"github.com/npuguard/npuguard/internal/model/fact"
	"github.com/npuguard/npuguard/internal/model/role"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/bus/uplink"
)

const (
	// linkAccount is all that the hub can see of a bus. It has no JetStream and one user, the
	// forwarder, so nothing crosses but what that relays.
	linkAccount = "HUB"
	linkTimeout = 10 * time.Second
	// linkPing finds a connection that has died without a word, after three of them.
	linkPing = 5 * time.Second
	// Each bus draws its own wait before it connects again, and the server adds up to as much after a
	// failure. So the handshakes of a fleet that has lost its hub are spread over some seconds.
	leastReconnect, longestReconnect = time.Second, 3 * time.Second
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

// addLink makes the server a leaf node of the hub, and returns the forwarder's password. That is "" if there is no hub.
func addLink(cfg Config, opts *server.Options) (password string, err error) {
	if cfg.Hub.URL == "" {
		return "", nil
	}
	urls, err := cfg.Hub.URLs()
	if err != nil {
		return "", err
	}
	secure, err := cfg.Hub.TLS()
	if err != nil {
		return "", err
	}
	// The hub replaces a link by a new one with the same names of server and account, whatever its
	// credential. With a name that no other node can guess, only this bus can replace its own.
	password = rand.Text()
	account := server.NewAccount(linkAccountOf(password))
	opts.Accounts = append(opts.Accounts, account)
	opts.Users = append(opts.Users, &server.User{Username: linkAccount, Password: password, Account: account})
	reconnect := leastReconnect + mathrand.N(longestReconnect-leastReconnect)
	opts.LeafNode = server.LeafNodeOpts{PingInterval: linkPing, ReconnectInterval: reconnect, Remotes: []*server.RemoteLeafOpts{{
		LocalAccount: account.Name, URLs: urls, Credentials: cfg.Hub.Credential, // read again for each connection
		TLS: true, TLSConfig: secure, TLSTimeout: linkTimeout.Seconds(), FirstInfoTimeout: linkTimeout, DialTimeout: linkTimeout / 2,
		Compression: server.CompressionOpts{Mode: server.CompressionOff},
	}}}
	return password, nil
}

// linkAccountOf names the account of the forwarder that has the password. The hub sees the name.
func linkAccountOf(password string) string {
	return fmt.Sprintf("%s-%.16x", linkAccount, sha256.Sum256([]byte(password)))
}

// forward runs the forwarder until the bus stops.
func (s *Server) forward(cfg Config, ns *server.Server, password string, conn *bus.Conn, streams *streams) error {
	nc, err := nats.Connect("", nats.InProcessServer(ns), nats.UserInfo(linkAccount, password), nats.CustomInboxPrefix(hub.NodeInbox(cfg.Node)))
	if err != nil {
		return err
	}
	s.cleanup = append(s.cleanup, nc.Close)
	linked, err := watchLinks(ns, linkAccountOf(password), streams.nc)
	if err != nil {
		return fmt.Errorf("watch the link to the hub: %w", err)
	}
	wait, err := uplink.Start(s.ctx, uplink.Config{
		Bus: conn, Local: streams.nc, Uplink: hub.NewUplink(nc, cfg.Node), Append: streams.append,
		PositionFile: filepath.Join(cfg.Dir.Service(role.Bus), "forwarded"), Clock: cfg.Clock, Log: cfg.Log, Linked: linked,
		Link: func() uint64 {
			if leafs, err := ns.Leafz(nil); err == nil && len(leafs.Leafs) > 0 {
				return leafs.Leafs[0].ID
			}
			return 0
		},
	})
	if err == nil {
		s.cleanup = append(s.cleanup, wait)
	}
	return err
}

// watchLinks returns a signal that is raised for each new connection to the hub. The server tells of
// one in its system account, and that one subject is shared with the account of local.
func watchLinks(ns *server.Server, account string, local *nats.Conn) (wakeup.Signal, error) {
	subject, system, linked := "$SYS.ACCOUNT."+account+".CONNECT", ns.SystemAccount(), wakeup.New()
	if err := system.AddStreamExport(subject, []*server.Account{ns.GlobalAccount()}); err != nil {
		return nil, err
	}
	if err := ns.GlobalAccount().AddStreamImport(system, subject, ""); err != nil {
		return nil, err
	}
	_, err := local.Subscribe(subject, func(*nats.Msg) { linked.Raise() })
	return linked, errors.Join(err, local.Flush())
}

// leaveFleet tells an upgrader that was in a fleet that the node has no hub any more.
// Nobody could decide on the isolations that it holds back, or answer it about parts.
func leaveFleet(ctx context.Context, cfg Config, streams *streams) error {
	saved, err := streams.snapshot(ctx, &pb.StateRequest{Source: string(role.Upgrader)})
	tell := func(f *pb.Fact) error {
		f.Stamp = cfg.Clock.Now().Proto()
		_, err := streams.append(ctx, fact.KindOf(f).Subject, f)
		return err
	}
	state := saved.GetSnapshot().GetUpgrader()
	if state.GetBrake().GetLimited() {
		err = tell(uplink.BrakeFact(cfg.Node, &pb.Brake{}))
	}
	if err == nil && state.GetHasHub() {
		err = tell(uplink.PartsFact(cfg.Node, &pb.PartsFound{Overdue: true}))
	}
	return err
}
