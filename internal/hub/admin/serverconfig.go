package admin

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/nats-io/nkeys"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/host/durable"
	"github.com/npuguard/npuguard/internal/hub"
	"github.com/npuguard/npuguard/internal/model/pick"
)

// AccountsFile holds the accounts and the revoked credentials, in the servers' folder.
const AccountsFile = "accounts.conf"

// Ports are those on which each server listens.
type Ports struct{ Client, Leaf, Cluster uint16 }

// DefaultPorts returns NATS's usual ones.
func DefaultPorts() Ports { return Ports{Client: 4222, Leaf: 7422, Cluster: 6222} }

// Plan describes the servers of a hub.
type Plan struct {
	Servers    []string // the host name or address by which the others reach each
	Aliases    []string // other names by which clients reach them, such as a load balancer's
	Ports      Ports
	OwnAddress bool   // each listens only on its entry of Servers, not on every address
	Mount      string // where the servers find their folder; empty for where it is written
	StoreDir   string // each keeps its streams in a folder of its name here
}

func (p Plan) check() error {
	if n := len(p.Servers); n != 1 && n != 3 && n != 5 {
		return fmt.Errorf("a hub has 1, 3 or 5 servers, not %d", n)
	}
	if len(pick.Ascending(p.Servers)) != len(p.Servers) {
		return errors.New("a server is named twice")
	}
	for _, host := range slices.Concat(p.Servers, p.Aliases) {
		if net.ParseIP(host) == nil && hub.CheckName(host) != nil {
			return fmt.Errorf("%.80q is neither a host name nor an address", host)
		}
	}
	if c := p.Ports; min(c.Client, c.Leaf, c.Cluster) == 0 || c.Client == c.Leaf || c.Leaf == c.Cluster || c.Client == c.Cluster {
		return errors.New("the three ports must differ, and none may be 0")
	}
	for _, path := range []string{p.Mount, p.StoreDir} {
		if !filepath.IsAbs(path) || strings.ContainsFunc(path, func(r rune) bool { return !unicode.IsPrint(r) }) {
			return fmt.Errorf("%.80q is not an absolute path", path)
		}
	}
	return nil
}

// ServerConfig returns the configuration file of the i-th server, counted from 0 as a StatefulSet's pods are.
func (k Keys) ServerConfig(i int) string { return filepath.Join(k.ServerDir(), serverName(i)+".conf") }

func serverName(i int) string { return "hub-" + strconv.Itoa(i) }

// Configure writes a stock nats-server configuration for each server, and a new certificate.
// It makes the keys that are missing and keeps the rest, so credentials stay valid.
func (k Keys) Configure(p Plan) error {
	here, err := filepath.Abs(k.ServerDir())
	if err != nil {
		return err
	}
	p.Mount = cmp.Or(p.Mount, here)
	if err := p.check(); err != nil {
		return err
	}
	if err := errors.Join(os.MkdirAll(k.ServerDir(), 0o755), os.MkdirAll(k.SecretDir(), 0o700)); err != nil {
		return err
	}
	unlock, err := k.lock()
	if err != nil {
		return err
	}
	defer unlock()
	if err := errors.Join(
		k.makeKey(operatorKey, nkeys.PrefixByteOperator), k.makeKey(systemKey, nkeys.PrefixByteAccount),
		k.makeKey(streamsKey, nkeys.PrefixByteAccount), k.makeKey(nodesKey, nkeys.PrefixByteAccount), k.makeKey(clientsKey, nkeys.PrefixByteAccount),
		k.writeCertificates(slices.Concat(p.Servers, p.Aliases)),
	); err != nil {
		return err
	}
	for i := range p.Servers {
		if err := durable.WriteFile(k.ServerConfig(i), []byte(p.config(i)), 0o644); err != nil {
			return err
		}
	}
	return k.writeAccounts()
}

func (p Plan) config(i int) string {
	address := func(host string, port uint16) string { return net.JoinHostPort(host, strconv.Itoa(int(port))) }
	listen := "0.0.0.0"
	if p.OwnAddress {
		listen = p.Servers[i]
	}
	certificate := fmt.Sprintf("cert_file: %q, key_file: %q, timeout: 10", filepath.Join(p.Mount, "tls.crt"), filepath.Join(p.Mount, "tls.key"))
	text := fmt.Sprintf(`# Written by "npuguard hub config".
server_name: %q
listen: %q
max_payload: %d
ping_interval: "10s"
# Each node's link would keep caches of its own, and the fleet has far more subjects than a cache holds.
no_sublist_cache: true
tls { %s }
authorization { timeout: 10 }
# What the hub has acknowledged is on disk. A batch waits in memory until it is whole.
jetstream { store_dir: %q, sync_interval: always, limits { batch { max_msgs: %d } } }
include %q

leafnodes {
  listen: %q
  tls { %[4]s }
  authorization { timeout: 10 }
  no_advertise: true
  # Nodes have nothing to say to each other.
  isolate_leafnode_interest: true
  compression: off
}
`, serverName(i), address(listen, p.Ports.Client), bus.MaxPayload, certificate, filepath.Join(p.StoreDir, serverName(i)), hub.WindowWrites, AccountsFile, address(listen, p.Ports.Leaf))
	if len(p.Servers) == 1 {
		return text
	}
	var routes []string
	for _, host := range p.Servers {
		routes = append(routes, strconv.Quote("tls://"+address(host, p.Ports.Cluster)))
	}
	return text + fmt.Sprintf(`
cluster {
  name: "npuguard-hub"
  listen: %q
  # A server is admitted by its certificate.
  tls { %s, ca_file: %q }
  routes: [%s]
  no_advertise: true
}
`, address(listen, p.Ports.Cluster), certificate, filepath.Join(p.Mount, "ca.crt"), strings.Join(routes, ", "))
}
