package page

import (
	"context"
	"net/http"
	"slices"
	"strconv"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/host/clock"
	"github.com/npuguard/npuguard/internal/host/statedir"
	"github.com/npuguard/npuguard/internal/view/nodelink"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// outputs answers with what the hook of one journal entry printed, and its error. No other answer holds any.
type outputs struct {
	observer *nodelink.Observer
	dir      statedir.Dir
	clock    *clock.Clock
}

func (s outputs) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// A key that has crossed a network in the clear is not to be relied on.
	if !local(r) {
		refuse(w, r, http.StatusForbidden, "hook output is shown only on loopback")
		return
	}
	if !hasKey(r, s.dir, s.clock.Now().Wall) {
		w.Header().Set("WWW-Authenticate", "Bearer")
		refuse(w, r, http.StatusUnauthorized, "the key is missing, wrong or too old; %q prints one", "npuguard page-key")
		return
	}
	sequence, err := strconv.ParseUint(r.PathValue("sequence"), 10, 63)
	if err != nil || sequence == 0 {
		refuse(w, r, http.StatusBadRequest, "that is not the number of a journal entry")
		return
	}
	found, err := nodelink.Ask(r.Context(), s.observer, func(ctx context.Context, conn *bus.Conn) (*pb.JournalResponse, error) {
		return conn.Page(ctx, &pb.JournalRequest{After: sequence - 1, Limit: 1})
	})
	if err != nil {
		noBus(w, r)
		return
	}
	if !slices.ContainsFunc(found.GetEntries(), func(e *pb.JournalEntry) bool {
		return e.GetSequence() == sequence && e.GetFact().GetHookRan() != nil
	}) {
		refuse(w, r, http.StatusNotFound, "the journal holds no such hook")
		return
	}
	ran := found.GetEntries()[0].GetFact().GetHookRan()
	text := ran.GetOutput()
	if ran.GetError() != "" {
		text = langOf(r).F("Error: %s", ran.GetError()) + "\n" + text
	}
	writeJSON(w, text)
}
