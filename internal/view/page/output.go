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
