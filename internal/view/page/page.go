// Package page serves one read-only page about a node. Its files are embedded as they are written.
package page

import (
	"cmp"
	"context"
	"embed"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/host/clock"
	"github.com/npuguard/npuguard/internal/host/statedir"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/view/nodelink"
	"github.com/npuguard/npuguard/internal/view/status"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Path is where the page is. All of its links are relative, so a proxy may put it elsewhere.
const Path = "/ui/"

const (
	maxRequests = 32 // at once; an open page makes one at a time
	// writeLimit frees the place of a client that does not read.
	writeLimit = 20 * time.Second

	securityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
)

//go:embed static
var static embed.FS

type server struct {
	observer *nodelink.Observer
	journal  *journal
	dir      statedir.Dir
	clock    *clock.Clock
}

// Handler serves the page under [Path], sends browsers there from /, and leaves all else to rest.
func Handler(o *nodelink.Observer, dir statedir.Dir, clk *clock.Clock, rest http.Handler) http.Handler {
	s := &server{o, newJournal(), dir, clk}
	mux := files("index.html")
	mux.HandleFunc("GET "+Path+"data/node", s.node)
	mux.HandleFunc("GET "+Path+"data/timeline", s.timeline)
	mux.HandleFunc("GET "+Path+"data/output/{sequence}", s.output)
	return mount(mux, rest)
}

func mount(mux, rest http.Handler) http.Handler {
	page := limit(mux)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch path := r.URL.Path; {
		case strings.HasPrefix(path, Path):
			page.ServeHTTP(w, r)
		case path+"/" == Path, path == "/" && strings.Contains(r.Header.Get("Accept"), "text/html"):
			w.Header().Set("Location", "."+Path) // http.Redirect would make it absolute
			w.WriteHeader(http.StatusFound)
		default:
			rest.ServeHTTP(w, r)
		}
	})
}

// limit sets what every answer carries, and refuses requests past [maxRequests].
func limit(next http.Handler) http.Handler {
	places := make(chan struct{}, maxRequests)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", securityPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
		w.Header().Set("Referrer-Policy", "no-referrer")
		w.Header().Set("Cache-Control", "no-store")
		select {
		case places <- struct{}{}:
			defer func() { <-places }()
		default:
			http.Error(w, fmt.Sprintf("more than %d requests at once", maxRequests), http.StatusServiceUnavailable)
			return
		}
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(writeLimit)) // fails only without a connection
		next.ServeHTTP(w, r)
	})
}

// files serves the static files, with the named one as the page itself.
func files(index string) *http.ServeMux {
	file := func(w http.ResponseWriter, r *http.Request) {
		http.ServeFileFS(w, r, static, "static/"+cmp.Or(r.PathValue("name"), index))
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+Path+"{$}", file)
	mux.HandleFunc("GET "+Path+"{name}", file)
	return mux
}

// look is the node as the page draws it.
type look struct {
	Node  status.Node                 `json:"node"`
	Seen  map[npu.ChipID]status.State `json:"seen"`            // the state to show for each chip
	Steps []status.Step               `json:"steps,omitempty"` // of the reset under way
	Local bool                        `json:"local"`           // whether this client may read hook output, given a key
}

func (s *server) node(w http.ResponseWriter, r *http.Request) {
	view, err := s.observer.Look()
	if err != nil {
		noBus(w)
		return
	}
	answer := look{view.Node, map[npu.ChipID]status.State{}, view.Node.Resets.Steps, local(r)}
	for _, c := range view.Node.Chips {
		answer.Seen[c.ID] = view.Node.Seen(c)
	}
	writeJSON(w, answer)
}

func (s *server) timeline(w http.ResponseWriter, r *http.Request) {
	past, err := nodelink.Ask(r.Context(), s.observer, s.journal.read)
	if err != nil {
		noBus(w)
		return
	}
	w.Header().Set("ETag", past.version)
	if r.Header.Get("If-None-Match") == past.version {
		w.WriteHeader(http.StatusNotModified)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(past.body) // the client has gone
}

// output answers with what the hook of one journal entry printed, and its error. No other answer holds any.
func (s *server) output(w http.ResponseWriter, r *http.Request) {
	// A key that has crossed a network in the clear is not to be relied on.
	if !local(r) {
		http.Error(w, "hook output is shown only on loopback", http.StatusForbidden)
		return
	}
	if !hasKey(r, s.dir, s.clock.Now().Wall) {
		w.Header().Set("WWW-Authenticate", "Bearer")
		http.Error(w, `the key is missing, wrong or too old; "npuguard page-key" prints one`, http.StatusUnauthorized)
		return
	}
	sequence, err := strconv.ParseUint(r.PathValue("sequence"), 10, 63)
	if err != nil || sequence == 0 {
		http.Error(w, "that is not the number of a journal entry", http.StatusBadRequest)
		return
	}
	found, err := nodelink.Ask(r.Context(), s.observer, func(ctx context.Context, conn *bus.Conn) (*pb.JournalResponse, error) {
		return conn.Page(ctx, &pb.JournalRequest{After: sequence - 1, Limit: 1})
	})
	if err != nil {
		noBus(w)
		return
	}
	if !slices.ContainsFunc(found.GetEntries(), func(e *pb.JournalEntry) bool {
		return e.GetSequence() == sequence && e.GetFact().GetHookRan() != nil
	}) {
		http.Error(w, "the journal holds no such hook", http.StatusNotFound)
		return
	}
	ran := found.GetEntries()[0].GetFact().GetHookRan()
	text := ran.GetOutput()
	if ran.GetError() != "" {
		text = "Error: " + ran.GetError() + "\n" + text
	}
	writeJSON(w, text)
}

func noBus(w http.ResponseWriter) {
	http.Error(w, "the node's bus does not answer", http.StatusServiceUnavailable)
}

func writeJSON(w http.ResponseWriter, value any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // the client has gone
}
