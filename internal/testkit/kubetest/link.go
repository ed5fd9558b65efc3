package kubetest

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/npuguard/npuguard/internal/host/retry"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
)

// Weather is how a [Link] treats traffic. The zero value passes everything at once.
type Weather struct {
	Delay        time.Duration // added to each request and to each answer
	WatchDelay   time.Duration // added to each piece of a watch's stream
	Down         bool          // connections are cut
	RefuseReads  bool          // lists, gets and watches are answered with 403
	RefuseWrites bool          // all other requests are answered with 503
	LoseAnswers  bool          // writes reach the server, and then the connection is cut
}

// Link is a proxy on loopback between a user and the server, which a test can slow down or break.
type Link struct {
	Kubeconfig string // the path of a kubeconfig that leads through the link

	front    *httptest.Server
	weather  atomic.Pointer[Weather]
	spoiled  atomic.Int64
	upstream http.RoundTripper
}

// NewLink opens a link that is closed when the test ends.
func (u *User) NewLink(t testing.TB) *Link {
	t.Helper()
	target, err := url.Parse(u.Config.Host)
	bustest.Must(t, err)
	l := &Link{Kubeconfig: filepath.Join(t.TempDir(), "kubeconfig")}
	l.weather.Store(&Weather{})
	l.upstream, err = rest.TransportFor(u.Config)
	bustest.Must(t, err)
	l.front = httptest.NewServer(l.handler(target))
	t.Cleanup(func() {
		l.Set(Weather{Down: true})
		l.front.Close()
	})
	bustest.Must(t, os.WriteFile(l.Kubeconfig, fmt.Appendf(nil, `apiVersion: v1
kind: Config
clusters: [{name: link, cluster: {server: %q}}]
contexts: [{name: link, context: {cluster: link}}]
current-context: link
`, l.front.URL), 0o600))
	return l
}

// Set changes the weather. Watches that it would not have let through are cut.
func (l *Link) Set(w Weather) {
	l.weather.Store(&w)
	if w.Down || w.RefuseReads {
		l.front.CloseClientConnections()
	}
}

// Spoiled counts the requests that the link has cut, refused or left unanswered.
func (l *Link) Spoiled() int { return int(l.spoiled.Load()) }

func (l *Link) handler(target *url.URL) http.HandlerFunc {
	cut := func() {
		l.spoiled.Add(1)
		panic(http.ErrAbortHandler)
	}
	proxy := &httputil.ReverseProxy{
		Rewrite:       func(r *httputil.ProxyRequest) { r.SetURL(target) },
		Transport:     l.upstream,
		FlushInterval: -1,
		ErrorLog:      log.New(io.Discard, "", 0),
		ModifyResponse: func(answer *http.Response) error {
			w := l.weather.Load()
			if w.LoseAnswers && answer.Request.Method != http.MethodGet {
				_ = answer.Body.Close()
				cut()
			}
			time.Sleep(w.Delay)
			if answer.Request.URL.Query().Has("watch") {
				answer.Body = laggingBody{answer.Body, l, answer.Request.Context()}
			}
			return nil
		},
	}
	return func(out http.ResponseWriter, r *http.Request) {
		switch w := l.weather.Load(); {
		case w.Down:
			cut()
		case w.RefuseReads && r.Method == http.MethodGet:
			l.spoiled.Add(1)
			http.Error(out, "the link refuses reads", http.StatusForbidden)
		case w.RefuseWrites && r.Method != http.MethodGet:
			l.spoiled.Add(1)
			http.Error(out, "the link refuses writes", http.StatusServiceUnavailable)
		default:
			time.Sleep(w.Delay)
			proxy.ServeHTTP(out, r)
		}
	}
}

type laggingBody struct {
	io.ReadCloser
	link    *Link
	request context.Context
}

func (b laggingBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	retry.Pause(b.request, b.link.weather.Load().WatchDelay)
	return n, err
}
