package page

import (
	"net/http"

	"github.com/npuguard/npuguard/internal/view/nodelink"
)

// FleetHandler is [Handler] for the page about a whole fleet.
func FleetHandler(fleet *nodelink.Live, rest http.Handler) http.Handler {
	mux := files("fleet.html")
	mux.HandleFunc("GET "+Path+"data/fleet", func(w http.ResponseWriter, _ *http.Request) {
		if f, err := fleet.Look(); err != nil {
			http.Error(w, "the hub does not answer", http.StatusServiceUnavailable)
		} else {
			writeJSON(w, f)
		}
	})
	return mount(mux, rest)
}
