package bus_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/host/statedir"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	busserver "github.com/npuguard/npuguard/services/bus"
)

func credential(t *testing.T, n *bustest.Node, r role.Role) bus.Credential {
	t.Helper()
	cred, err := bus.ReadCredential(n.Dir.Credential(r))
	bustest.Must(t, err)
	return cred
}

// admits reports whether the bus, wherever it listens now, takes the credential's password.
func admits(t *testing.T, n *bustest.Node, cred bus.Credential) bool {
	t.Helper()
	nc, err := nats.Connect(credential(t, n, role.Bus).URL, nats.UserInfo(cred.User, cred.Password), nats.Timeout(bustest.Patience))
	if errors.Is(err, nats.ErrAuthorization) {
		return false
	}
	bustest.Must(t, err)
	nc.Close()
	return true
}

// standIn listens where the stopped bus did, greets as a NATS server does, and keeps what it is sent.
type standIn struct {
	mu     sync.Mutex
	heard  []byte
	visits int
	stop   func()
}

func listenInstead(t *testing.T, url string, wrap func(net.Conn) net.Conn) *standIn {
	t.Helper()
	listener, err := net.Listen("tcp", strings.TrimPrefix(url, "nats://"))
	bustest.Must(t, err)
	var serving sync.WaitGroup
	s := &standIn{stop: func() { _ = listener.Close(); serving.Wait() }}
	t.Cleanup(s.stop)
	serving.Go(func() {
		for {
			raw, err := listener.Accept()
			if err != nil {
				return
			}
			conn := wrap(raw)
			_, _ = io.WriteString(conn, `INFO {"proto":1,"headers":true,"auth_required":true,"tls_available":true,"max_payload":1024}`+"\r\n")
			said := make([]byte, 4096)
			size, _ := conn.Read(said)
			_ = conn.Close()
			s.mu.Lock()
			s.heard, s.visits = append(s.heard, said[:size]...), s.visits+1
			s.mu.Unlock()
		}
	})
	return s
}

func TestAnotherListenerIsToldNothing(t *testing.T) {
	t.Parallel()
	other := bustest.New(t, "n")
	otherKey, err := tls.LoadX509KeyPair(other.Dir.BusKey(), other.Dir.BusKey())
	bustest.Must(t, err)
	for name, wrap := range map[string]func(net.Conn) net.Conn{
		"plain": func(c net.Conn) net.Conn { return c },
		"with another bus's key": func(c net.Conn) net.Conn {
			return tls.Server(c, &tls.Config{Certificates: []tls.Certificate{otherKey}})
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := bustest.New(t, "n")
			n.Conn(role.Resetter)
			n.StopBus()
			s := listenInstead(t, credential(t, n, role.Resetter).URL, wrap)
			bustest.Eventually(t, "tries to reconnect", func() bool {
				s.mu.Lock()
				defer s.mu.Unlock()
				return s.visits > 1
			})
			if _, err := bus.Dial(n.Dir.Credential(role.Operator), n.Log); !errors.Is(err, bus.ErrUnverified) {
				t.Errorf("a first connection: %v", err)
			}
			s.stop()
			if bytes.Contains(s.heard, []byte("CONNECT")) {
				t.Errorf("it was sent %q", s.heard)
			}
			n.StartBus()
			defer n.StopBus()
			n.Publish(role.Resetter, blocked("the same connection finds the bus again"))
		})
	}
}

func TestRestartVoidsOnlyTheServicesPasswords(t *testing.T) {
	t.Parallel()
	n := bustest.New(t, "n")
	service, outside := credential(t, n, role.Resetter), credential(t, n, role.Operator)
	n.StopBus()
	n.StartBus()
	defer n.StopBus()
	if admits(t, n, service) {
		t.Error("a password that a service may have sent while the bus was down still works")
	}
	if !admits(t, n, credential(t, n, role.Resetter)) {
		t.Error("a service that reads its file again, and has no TLS, is refused")
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(outside.Certificate))
	bustest.Eventually(t, "a copy to work, used as the manual shows", func() bool {
		nc, err := nats.Connect(credential(t, n, role.Bus).URL, nats.UserInfo(outside.User, outside.Password),
			nats.Secure(&tls.Config{RootCAs: roots}), nats.TLSHandshakeFirst())
		nc.Close()
		return err == nil
	})
}

func TestPlainGreetingDoesNotMentionTLS(t *testing.T) {
	t.Parallel()
	n := bustest.New(t, "n")
	conn, err := net.Dial("tcp", strings.TrimPrefix(credential(t, n, role.Observer).URL, "nats://"))
	bustest.Must(t, err)
	defer conn.Close()
	greeting := make([]byte, 4096)
	size, err := conn.Read(greeting)
	if text := string(greeting[:size]); err != nil || !strings.HasPrefix(text, "INFO ") || strings.Contains(text, `"tls_`) {
		t.Errorf("%q, %v: some clients would switch to TLS, and not know the certificate", text, err)
	}
}

func TestCredentialWithoutCertificateGainsOneAndKeepsItsGrant(t *testing.T) {
	t.Parallel()
	n := bustest.New(t, "n")
	n.StopBus()
	old, path := credential(t, n, role.Observer), n.Dir.Credential(role.Observer)
	old.Certificate = ""
	text, err := json.Marshal(old)
	bustest.Must(t, errors.Join(err, os.WriteFile(path, text, 0), os.Chmod(path, 0o640), os.Remove(n.Dir.BusKey())))
	if _, err := bus.Dial(path, n.Log); !errors.Is(err, bus.ErrUnverified) {
		t.Errorf("with no certificate: %v", err)
	}
	n.StartBus()
	defer n.StopBus()
	n.Conn(role.Observer)
	if info, err := os.Stat(path); err != nil || info.Mode() != 0o640 || !admits(t, n, old) {
		t.Errorf("the group's grant or the password was lost: %v, %v", info, err)
	}
}

func openUp(t *testing.T, dir statedir.Dir, mode string) {
	t.Helper()
	// It may complain of a file that the bus has replaced under it.
	if out, err := exec.Command("chmod", "-R", mode, string(dir)).CombinedOutput(); err != nil {
		t.Logf("chmod: %v: %s", err, out)
	}
}

func stillOpen(dir statedir.Dir) (paths []string) {
	_ = filepath.WalkDir(string(dir), func(path string, _ fs.DirEntry, _ error) error {
		info, err := os.Lstat(path)
		if err == nil && (info.Mode()&0o022 != 0 || !info.IsDir() && strings.Contains(path, "/creds/") && info.Mode() != 0o600) {
			paths = append(paths, path)
		}
		return nil
	})
	return paths
}

func TestExposedCredentialsAreReplacedAtTheStart(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"777", "a+r"} {
		n := bustest.New(t, "n")
		n.Publish(role.Resetter, blocked("before"))
		old := credential(t, n, role.Operator)
		n.StopBus()
		openUp(t, n.Dir, mode)
		if _, err := bus.Dial(n.Dir.Credential(role.Operator), n.Log); !errors.Is(err, statedir.ErrExposed) {
			t.Errorf("%s: a client trusts a file that lies open: %v", mode, err)
		}
		n.StartBus()
		n.Publish(role.Resetter, blocked("after"))
		if open := stillOpen(n.Dir); len(open) > 0 {
			t.Errorf("%s: still open: %v", mode, open)
		}
		if admits(t, n, old) || credential(t, n, role.Operator).Certificate == old.Certificate {
			t.Errorf("%s: the password or the key was kept", mode)
		}
		if facts := n.Facts(""); len(facts) != 2 {
			t.Errorf("%s: the journal holds %v", mode, facts)
		}
		n.StopBus()
	}
}

func TestExposedCredentialsAreReplacedUnderARunningBus(t *testing.T) {
	t.Parallel()
	n := bustest.Attach(t, "n", statedir.Dir(t.TempDir()), bustest.New(t, "other").Clock)
	ctx, cancel := context.WithCancel(t.Context())
	ended, started := make(chan error), make(chan struct{})
	go func() {
		cfg := busserver.Config{Dir: n.Dir, Node: n.Name, Listen: netip.MustParseAddrPort("127.0.0.1:0"), Log: n.Log}
		ended <- busserver.Run(ctx, cfg, func(func() []string) error { close(started); return nil })
	}()
	defer func() { cancel(); bustest.Must(t, <-ended) }()
	<-started
	n.Publish(role.Resetter, blocked("before"))
	old, session := credential(t, n, role.Operator), plainClient(t, n, role.Operator)
	openUp(t, n.Dir, "777")
	bustest.Eventually(t, "new credentials", func() bool {
		now, err := bus.ReadCredential(n.Dir.Credential(role.Operator))
		return err == nil && now.Password != old.Password && now.Certificate != old.Certificate && len(stillOpen(n.Dir)) == 0
	})
	n.Publish(role.Resetter, blocked("after"))
	if session.IsConnected() || admits(t, n, old) {
		t.Error("the exposed password still works")
	}
}
