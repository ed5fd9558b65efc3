// Package bus is the bus service: an embedded NATS server that keeps the
// journal and the state on disk, and admits each role by its own credential.
package bus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/host/clock"
	"github.com/npuguard/npuguard/internal/host/statedir"
	"github.com/npuguard/npuguard/internal/host/version"
	"github.com/npuguard/npuguard/internal/host/wakeup"
	"github.com/npuguard/npuguard/internal/hub"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const (
	startTimeout = time.Minute
	// maxStore is stated so that a nearly full disk does not keep the existing streams from opening.
	maxStore = 4 * journalBytes
)

// Config is what the bus needs.
type Config struct {
	Dir    statedir.Dir
	Node   string
	Listen netip.AddrPort // on loopback; port 0 picks a free one
	Log    *slog.Logger
	Hub    hub.Access   // the zero value for a node that stands alone
	Clock  *clock.Clock // stamps what comes from the hub
	// ClusterWriter tells the hub that the cluster's cmwriter is to write for this node.
	ClusterWriter bool

	storeless string // why no store is to be opened, if none is
}

// Server is a running bus.
type Server struct {
	ctx     context.Context // ends, with a cause, when the bus must stop
	cleanup []func()
}

// Start returns once the bus takes clients. It runs until the context ends or its disk fails.
// Only a failure that a person must mend is a [shell.StartError].
func Start(ctx context.Context, cfg Config) (*Server, error) {
	ctx, stop := context.WithCancelCause(ctx)
	s := &Server{ctx: ctx}
	if err := s.start(cfg, stop); err != nil {
		stop(err)
		return nil, cmp.Or(s.Wait(), err)
	}
	return s, nil
}

// Wait returns when the bus has stopped, with the cause unless it was asked to.
func (s *Server) Wait() error {
	<-s.ctx.Done()
	for i := len(s.cleanup) - 1; i >= 0; i-- {
		s.cleanup[i]()
	}
	if err := context.Cause(s.ctx); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

func (s *Server) start(cfg Config, stop func(error)) error {
	unlock, err := cfg.Dir.Lock(role.Bus)
	if err != nil {
		return shell.BadStart(err)
	}
	s.cleanup = append(s.cleanup, unlock)
	disk := &reserve{dir: cfg.Dir}
	_ = disk.makeRoom(startRoom) // the write that fails says why
	if _, err := mend(cfg.Dir, cfg.Log); err != nil {
		return shell.BadStart(err)
	}
	id, err := loadIdentity(cfg.Dir, cfg.Listen.Addr())
	if err != nil {
		return err
	}
	creds := loadCredentials(cfg.Dir, cfg.Node, id, cfg.storeless == "")
	port, err := choosePort(cfg.Listen, creds[role.Bus].URL)
	if err != nil {
		return shell.BadStart(err)
	}
	opts := options(cfg, port, creds)
	var sealed *seal
	if cfg.storeless != "" {
		opts.JetStream, opts.StoreDir, cfg.Hub = false, "", hub.Access{}
	} else if err := cfg.Dir.Mark(); err != nil {
		return err
	} else if sealed, err = salvage(s.ctx, cfg, disk); err != nil {
		return err
	}
	linkPassword, err := addLink(cfg, opts)
	if err != nil {
		return shell.BadStart(err)
	}
	ns, err := server.NewServer(opts)
	if err != nil {
		return err
	}
	written := make(chan struct{})
	id.offer(s.ctx, opts, written)
	s.cleanup = append(s.cleanup, ns.WaitForShutdown, ns.Shutdown)
	log := newLogger(cfg.Log, stop)
	if err := launch(s.ctx, ns, log); err != nil {
		return err
	}
	var streams *streams
	if cfg.storeless == "" {
		if streams, err = s.openStore(cfg, ns, creds[role.Bus], disk, sealed, log); err != nil {
			return err
		}
	}
	url := "nats://" + ns.Addr().String()
	if err := creds.write(cfg.Dir, url); err != nil {
		return err
	}
	close(written)
	s.cleanup = append(s.cleanup, guard(s.ctx, cfg.Dir, cfg.Log, stop))
	conn, err := bus.Dial(cfg.Dir.Credential(role.Bus), cfg.Log)
	if err != nil {
		return err
	}
	s.cleanup = append(s.cleanup, conn.Close)
	cfg.Log.Debug("listening", "url", url)
	err = bus.Status(role.Bus).Serve(s.ctx, conn, func(context.Context, *pb.StatusRequest) (*pb.StatusResponse, error) {
		status := &pb.StatusResponse{Version: version.String(), Pid: int32(os.Getpid()), ClusterWriter: cfg.ClusterWriter, Disk: disk.describe()}
		if status.Disk.Failure = cfg.storeless; cfg.storeless != "" {
			status.WaitingFor = []string{words.Save("its disk")}
		}
		return status, nil
	})
	err = errors.Join(err, s.keepRecord(cfg, conn, streams, disk))
	if cfg.storeless != "" {
		return errors.Join(err, refuse(s.ctx, conn, bus.Journal, cfg.storeless), refuse(s.ctx, conn, bus.State, cfg.storeless))
	}
	err = errors.Join(err, bus.Journal.Serve(s.ctx, conn, streams.page), bus.State.Serve(s.ctx, conn, streams.snapshot))
	if err != nil {
		return err
	}
	if linkPassword == "" {
		return leaveFleet(s.ctx, cfg, streams)
	}
	return s.forward(cfg, ns, linkPassword, conn, streams)
}

func launch(ctx context.Context, ns *server.Server, log logger) error {
	ns.SetLogger(log, false, false)
	ns.Start()
	for began := time.Now(); !ns.ReadyForConnections(100 * time.Millisecond); {
		if ctx.Err() != nil || time.Since(began) > startTimeout {
			return errors.New("the NATS server did not start")
		}
	}
	return nil
}

func (s *Server) openStore(cfg Config, ns *server.Server, own bus.Credential, disk *reserve, sealed *seal, log logger) (*streams, error) {
	// The server does this by itself only while it has no other account.
	if global := ns.GlobalAccount(); !global.JetStreamEnabled() {
		if err := global.EnableJetStream(nil, nil); err != nil {
			return nil, fmt.Errorf("open the streams: %w", err)
		}
	}
	nc, err := nats.Connect("", nats.InProcessServer(ns), nats.UserInfo(own.User, own.Password))
	if err != nil {
		return nil, err
	}
	s.cleanup = append(s.cleanup, nc.Close)
	streams, err := openStreams(s.ctx, nc, cfg.Dir.Service(role.Bus), cfg.Node)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(streams.dropFillers(s.ctx), sealed.restore(s.ctx, streams)); err != nil {
		return nil, fmt.Errorf("%w after a repair: %w", errWrite, err)
	}
	disk.tend()
	// Each commit of a service begins with a snapshot.
	saved := wakeup.New()
	if _, err := nc.Subscribe(bus.Subject(bus.Public, cfg.Node, bus.StateKind("*")), func(*nats.Msg) { saved.Raise() }); err != nil {
		return nil, err
	}
	var tending sync.WaitGroup
	s.cleanup = append(s.cleanup, tending.Wait)
	tending.Go(func() {
		renew := func() {
			if err := sealed.renew(context.WithoutCancel(s.ctx), streams, s.ctx.Err() != nil); err != nil {
				cfg.Log.Warn("cannot seal the store, so the next start has more to copy", "cause", err)
			}
		}
		defer renew()
		for due := time.After(0); ; {
			select {
			case <-saved:
				if disk.tend(); due == nil {
					due = time.After(sealAfter)
				}
			case <-due:
				due = nil
				renew()
			case <-log.erred:
				for _, e := range ns.Healthz(&server.HealthzOptions{Details: true}).Errors {
					if e.Type == server.HealthzErrorStream {
						log.broken(fmt.Errorf("%w: %s", errWrite, e.Error))
					}
				}
			case <-s.ctx.Done():
				return
			}
		}
	})
	return streams, nil
}

// refuse answers a call that needs the store with the reason why there is none.
func refuse[Req, Resp proto.Message](ctx context.Context, conn *bus.Conn, call bus.Call[Req, Resp], cause string) error {
	return call.Serve(ctx, conn, func(context.Context, Req) (none Resp, _ error) { return none, errors.New(cause) })
}

func options(cfg Config, port int, creds credentials) *server.Options {
	opts := &server.Options{
		ServerName:         cfg.Node,
		Host:               cfg.Listen.Addr().String(),
		Port:               port,
		NoSigs:             true,
		MaxPayload:         bus.MaxPayload,
		JetStream:          true,
		StoreDir:           cfg.Dir.Service(role.Bus),
		SyncAlways:         true,
		JetStreamMaxStore:  maxStore,
		JetStreamMaxMemory: 1, // no stream lives in memory; 0 would mean most of the machine's

		// These take effect with [identity.offer].
		AllowNonTLS: true, TLSHandshakeFirst: true, TLSHandshakeFirstFallback: plainAfter, TLSTimeout: handshakeLimit.Seconds(),
	}
	for r, c := range creds {
		opts.Users = append(opts.Users, &server.User{Username: c.User, Password: c.Password, Permissions: permissions(r, cfg.Node)})
	}
	return opts
}

// choosePort prefers the previous port to a new free one, so that plain NATS clients find a restarted bus.
func choosePort(listen netip.AddrPort, previousURL string) (int, error) {
	try := func(port uint16) error {
		l, err := net.Listen("tcp", netip.AddrPortFrom(listen.Addr(), port).String())
		if err != nil {
			return fmt.Errorf("%w (choose another --bus-listen)", err)
		}
		return l.Close()
	}
	if listen.Port() != 0 {
		return int(listen.Port()), try(listen.Port())
	}
	if previous, err := netip.ParseAddrPort(strings.TrimPrefix(previousURL, "nats://")); err == nil && try(previous.Port()) == nil {
		return int(previous.Port()), nil
	}
	return server.RANDOM_PORT, nil
}

// ParseListen reads the address for the bus. It also takes clients that do not encrypt, so it must be on loopback.
func ParseListen(address string) (netip.AddrPort, error) {
	listen, err := netip.ParseAddrPort(strings.Replace(address, "localhost:", "127.0.0.1:", 1))
	if err != nil || !listen.Addr().IsLoopback() {
		return listen, fmt.Errorf("%q is not a loopback address and port, such as 127.0.0.1:4232", address)
	}
	return listen, nil
}
