package page

import (
	"errors"
	"net/http"

	"github.com/npuguard/npuguard/internal/view/nodelink"
)

// FleetHandler is [Handler] for the page about a whole fleet. Nobody can read hook output through it.
func FleetHandler(fleet *nodelink.Live, rest http.Handler) http.Handler {
	mux := files("fleet.html")
	mux.HandleFunc("GET "+Path+"data/fleet", func(w http.ResponseWriter, r *http.Request) {
		if f, err := fleet.Look(); err != nil {
			refuseForHub(w, err)
		} else {
			writeJSON(w, newOverview(f, r.URL.Query()))
		}
	})
	serveNodes(mux, "data/nodes/{node}/", nodes{
		find:    func(r *http.Request) (source, error) { return fleet.Open(r.PathValue("node")) },
		refuse:  refuseForHub,
		outputs: func(*http.Request) bool { return false },
	})
	return mount(mux, rest)
}

// refuseForHub keeps the hub's own errors, which name its addresses, from the reader.
func refuseForHub(w http.ResponseWriter, err error) {
	if errors.Is(err, nodelink.ErrNoSuchNode) {
		http.Error(w, err.Error(), http.StatusNotFound)
	} else {
		http.Error(w, "the hub does not answer", http.StatusServiceUnavailable)
	}
}
