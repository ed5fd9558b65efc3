// Package page serves one read-only page about a node. Its files are embedded as they are written.
package page

import (
	"cmp"
	"embed"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/npuguard/npuguard/internal/host/clock"
	"github.com/npuguard/npuguard/internal/host/statedir"
	"github.com/npuguard/npuguard/internal/view/nodelink"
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

// Handler serves the page under [Path], sends browsers there from /, and leaves all else to rest.
func Handler(o *nodelink.Observer, dir statedir.Dir, clk *clock.Clock, rest http.Handler) http.Handler {
	mux := files("index.html")
	serveNodes(mux, "data/", nodes{
		find:    func(r *http.Request) (source, error) { return o.Reader(langOf(r)) },
		refuse:  func(w http.ResponseWriter, r *http.Request, _ error) { noBus(w, r) },
		outputs: local,
	})
	mux.Handle("GET "+Path+"data/output/{sequence}", outputs{o, dir, clk})
	return mount(mux, rest)
}

func mount(mux, rest http.Handler) http.Handler {
	page := speaking(limit(mux))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch path := r.URL.Path; {
		case strings.HasPrefix(path, Path):
			page.ServeHTTP(w, r)
		case path+"/" == Path, path == "/" && strings.Contains(r.Header.Get("Accept"), "text/html"):
			to := url.URL{Path: "." + Path, RawQuery: r.URL.RawQuery}
			w.Header().Set("Location", to.String()) // http.Redirect would make it absolute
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
			refuse(w, r, http.StatusServiceUnavailable, "more than %d requests at once", maxRequests)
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
	mux.HandleFunc("GET "+Path+"data/catalogue", translations)
	return mux
}

func writeJSON(w http.ResponseWriter, value any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // the client has gone
}

func noBus(w http.ResponseWriter, r *http.Request) {
	refuse(w, r, http.StatusServiceUnavailable, "the node's bus does not answer")
}
