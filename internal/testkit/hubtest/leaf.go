package hubtest

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"github.com/npuguard/npuguard/internal/hub"
)

// As a bus sets them for its link.
const leafTimeout, leafPing = 10 * time.Second, 5 * time.Second

// Leaf is a node's way to the hub's leaf port. Its connections are leaf links to the hub, and cost it
// what a bus's does. This side has no server, so ten thousand fit in one process.
type Leaf struct {
	node, token string
	key         nkeys.KeyPair
	servers     []string
	secure      *tls.Config
}

// Leaf gives the node a credential that is on no record, which spares a sync.
func (h *Hub) Leaf(node string) (*Leaf, error) {
	text, err := h.Keys.Lend(hub.Identity{Role: hub.NodeRole, Name: node}, 24*time.Hour)
	if err != nil {
		return nil, err
	}
	token, err1 := jwt.ParseDecoratedJWT(text)
	key, err2 := jwt.ParseDecoratedUserNKey(text)
	secure, err3 := hub.Access{CA: h.Keys.CA()}.TLS()
	return &Leaf{node, token, key, h.addresses(h.plan.Ports.Leaf), secure}, errors.Join(err1, err2, err3)
}

// Connect makes one link, to any of the servers. It is not made again when it breaks.
func (l *Leaf) Connect(extra ...nats.Option) (*nats.Conn, error) {
	return nats.Connect(strings.Join(l.servers, ","), append(extra,
		nats.SetCustomDialer(l), nats.NoReconnect(), nats.Timeout(leafTimeout), nats.PingInterval(leafPing), nats.CustomInboxPrefix(hub.NodeInbox(l.node)))...)
}

// Dial is for package nats.
func (l *Leaf) Dial(network, address string) (net.Conn, error) {
	plain, err := net.DialTimeout(network, address, leafTimeout)
	if err != nil {
		return nil, err
	}
	link, err := l.greet(plain, address)
	if err != nil {
		return nil, errors.Join(err, plain.Close())
	}
	return link, nil
}

func (l *Leaf) greet(plain net.Conn, address string) (*leafLink, error) {
	if err := plain.SetDeadline(time.Now().Add(2 * leafTimeout)); err != nil {
		return nil, err
	}
	line, err := bufio.NewReader(plain).ReadBytes('\n') // nothing follows until the TLS handshake
	if err != nil {
		return nil, err
	}
	var info server.Info
	if err := json.Unmarshal(bytes.TrimPrefix(line, []byte("INFO")), &info); err != nil {
		return nil, err
	}
	secure := l.secure.Clone()
	secure.ServerName, _, _ = net.SplitHostPort(address) // it has been dialled
	conn := tls.Client(plain, secure)
	signature, err1 := l.key.Sign([]byte(info.Nonce))
	connect, err2 := json.Marshal(map[string]any{
		"version": server.VERSION, "protocol": info.Proto, "headers": true, "compress_mode": server.CompressionOff,
		"server_id": rand.Text(), "name": l.node, "cluster": l.node, "remote_account": rand.Text(),
		"jwt": l.token, "sig": base64.RawURLEncoding.EncodeToString(signature),
	})
	// Each leaf subscribes to a subject of its own, by which the servers find loops.
	_, err3 := fmt.Fprintf(conn, "CONNECT %s\r\nLS+ $LDS.%s\r\n", connect, rand.Text())
	return &leafLink{
		Conn: conn, in: bufio.NewReader(conn), subjects: map[string]string{},
		unread: fmt.Appendf(nil, "INFO {\"proto\":1,\"headers\":true,\"max_payload\":%d}\r\n", info.MaxPayload),
	}, errors.Join(err1, err2, err3)
}

// leafLink translates between NATS's client protocol and its leaf node protocol. It knows no queue groups.
type leafLink struct {
	net.Conn
	in     *bufio.Reader
	unread []byte // translated for the client

	mu       sync.Mutex
	subjects map[string]string // by the id of their subscription
}

// payloadSize gives how many bytes follow a line, with their line end.
func payloadSize(words []string) (int, error) {
	if !slices.Contains([]string{"PUB", "HPUB", "LMSG", "HMSG"}, words[0]) {
		return 0, nil
	}
	size, err := strconv.Atoi(words[len(words)-1])
	return size + len("\r\n"), err
}

// Write takes whole operations, which is how the client flushes them.
func (l *leafLink) Write(p []byte) (int, error) {
	out := make([]byte, 0, len(p)+16)
	for rest := p; len(rest) > 0; {
		line, after, whole := bytes.Cut(rest, []byte("\r\n"))
		words := strings.Fields(string(line))
		size, err := payloadSize(words)
		if err != nil || !whole || size > len(after) {
			return 0, fmt.Errorf("%.80q is not a whole operation", rest)
		}
		if words = l.toLeaf(words); words != nil {
			out = append(append(append(out, strings.Join(words, " ")...), "\r\n"...), after[:size]...)
		}
		rest = after[size:]
	}
	if _, err := l.Conn.Write(out); err != nil {
		return 0, err
	}
	return len(p), nil
}

func (l *leafLink) toLeaf(words []string) []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch words[0] {
	case "CONNECT":
		return nil
	case "PUB":
		words[0] = "LMSG"
	case "HPUB":
		words[0] = "HMSG"
	case "SUB":
		l.subjects[words[2]] = words[1]
		return []string{"LS+", words[1]}
	case "UNSUB":
		subject, known := l.subjects[words[1]]
		if delete(l.subjects, words[1]); !known {
			return nil
		}
		return []string{"LS-", subject}
	}
	return words
}

func (l *leafLink) Read(p []byte) (int, error) {
	for len(l.unread) == 0 {
		line, err := l.in.ReadString('\n')
		if err != nil {
			return 0, err
		}
		words := strings.Fields(line)
		size, err := payloadSize(words)
		if err != nil {
			return 0, err
		}
		payload := make([]byte, size)
		if _, err := io.ReadFull(l.in, payload); err != nil {
			return 0, err
		}
		switch words[0] {
		case "LMSG":
			l.deliver("MSG", words[1], words[2:], payload)
		case "HMSG":
			l.deliver("HMSG", words[1], words[2:], payload)
		case "PING": // it may come at once, when the client expects only the answer to its own
			if _, err := io.WriteString(l.Conn, "PONG\r\n"); err != nil {
				return 0, err
			}
		case "PONG", "-ERR":
			l.unread = []byte(line)
		}
	}
	n := copy(p, l.unread)
	l.unread = l.unread[n:]
	return n, nil
}

func (l *leafLink) deliver(operation, subject string, rest []string, payload []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for id, filter := range l.subjects {
		if server.SubjectMatchesFilter(subject, filter) {
			l.unread = fmt.Appendf(l.unread, "%s %s %s %s\r\n%s", operation, subject, id, strings.Join(rest, " "), payload)
		}
	}
}
