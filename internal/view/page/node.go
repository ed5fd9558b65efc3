package page

import (
	"context"
	"net/http"
	"time"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/view/history"
	"github.com/npuguard/npuguard/internal/view/status"
)

// patience is how long a request waits for its source, in real time. The page waits longer, so that it hears the reason.
const patience = 4 * time.Second

// source is one node, read from its own bus or through the hub.
type source interface {
	history.Source
	Status(context.Context) (*status.Node, error)
}

// nodes is where a page's nodes come from.
type nodes struct {
	// find returns the node that a request is about.
	find func(*http.Request) (source, error)
	// refuse answers with an error of find or of the source. The page shows its words.
	refuse func(http.ResponseWriter, *http.Request, error)
	// outputs reports whether the client may read hook output, given a key.
	outputs func(*http.Request) bool
}

// serveNodes adds all that the view of a node asks for, under a base that may hold wildcards.
func serveNodes(mux *http.ServeMux, base string, from nodes) {
	for name, answer := range map[string]func(http.ResponseWriter, *http.Request, source) error{
		"node": from.look, "timeline": newJournals().timeline, "chips/{chip}": make(stories, storiesAtOnce).tell,
	} {
		mux.HandleFunc("GET "+Path+base+name, func(w http.ResponseWriter, r *http.Request) {
			ctx, cancel := context.WithTimeout(r.Context(), patience)
			defer cancel()
			r = r.WithContext(ctx)
			node, err := from.find(r)
			if err == nil {
				err = answer(w, r, node)
			}
			if err != nil {
				from.refuse(w, r, err)
			}
		})
	}
}

// look is the node as the page draws it.
type look struct {
	Node  status.Node                    `json:"node"`
	Seen  map[npu.ChipID]status.State    `json:"seen"`            // the state to show for each chip
	Next  map[npu.ChipID][]status.Advice `json:"next"`            // what to do about each
	Steps []status.Step                  `json:"steps,omitempty"` // of the reset under way
	Local bool                           `json:"local"`           // whether this client may read hook output, given a key
}

func (from nodes) look(w http.ResponseWriter, r *http.Request, node source) error {
	n, err := node.Status(r.Context())
	if err != nil {
		return err
	}
	answer := look{*n, map[npu.ChipID]status.State{}, map[npu.ChipID][]status.Advice{}, n.Resets.Steps, from.outputs(r)}
	for _, c := range n.Chips {
		answer.Seen[c.ID], answer.Next[c.ID] = n.Seen(c), n.Next(&c)
	}
	writeJSON(w, answer)
	return nil
}

func (all *journals) timeline(w http.ResponseWriter, r *http.Request, node source) error {
	past, err := all.of(node.Node(), langOf(r)).read(r.Context(), node)
	if err != nil {
		return err
	}
	w.Header().Set("ETag", past.version)
	if r.Header.Get("If-None-Match") == past.version {
		w.WriteHeader(http.StatusNotModified)
		return nil
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(past.body) // the client has gone
	return nil
}
