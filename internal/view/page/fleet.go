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
		if sight, err := fleet.Sight(); err != nil {
			refuseForHub(w, r, err)
		} else {
			writeJSON(w, newOverview(langOf(r), sight.Fleet, r.URL.Query()).reworded(langOf(r), sight))
		}
	})
	serveNodes(mux, "data/nodes/{node}/", nodes{
		find:    func(r *http.Request) (source, error) { return fleet.Open(langOf(r), r.PathValue("node")) },
		refuse:  refuseForHub,
		outputs: func(*http.Request) bool { return false },
	})
	return mount(mux, rest)
}

// refuseForHub keeps the hub's own errors, which name its addresses, from the reader.
func refuseForHub(w http.ResponseWriter, r *http.Request, err error) {
	switch {
	case !errors.Is(err, nodelink.ErrNoSuchNode):
		refuse(w, r, http.StatusServiceUnavailable, "the hub does not answer")
	case langOf(r).Tag == "":
		http.Error(w, err.Error(), http.StatusNotFound) // it may add what is wrong with the name
	default:
		refuse(w, r, http.StatusNotFound, "the hub knows no such node")
	}
}
