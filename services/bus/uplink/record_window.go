package uplink

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/npuguard/npuguard/internal/hub"
)

// recordWindow gathers the pieces of one sending, and has no more than a window of them in memory.
type recordWindow struct {
	*recorder
	pieces  []hub.Piece
	arrived []func() // for each piece
	bytes   int
	pause   time.Duration // before the next window
}

// add first sends what it has, if the piece does not fit.
func (w *recordWindow) add(ctx context.Context, piece hub.Piece, arrived func()) error {
	bytes := piece.Bytes()
	if w.bytes+bytes > hub.WindowBytes {
		if err := w.flush(ctx); err != nil {
			return err
		}
	}
	w.pieces, w.arrived, w.bytes = append(w.pieces, piece), append(w.arrived, arrived), w.bytes+bytes
	return nil
}

func (w *recordWindow) flush(ctx context.Context) error {
	for len(w.pieces) > 0 {
		if !w.gate.pass(ctx, w.pause) {
			return ctx.Err()
		}
		n, began := w.pace.take(len(w.pieces)), time.Now()
		atHub, err := w.sink.SaveRecord(ctx, w.saved.Copy, w.saved.AtHub, w.pieces[:n]...)
		if err != nil {
			// Nothing was stored, and a single write needs no place among the hub's open windows.
			if w.pace.failed(err); n > 1 && (errors.Is(err, hub.ErrNoWindows) || errors.Is(err, hub.ErrRefused)) {
				w.pause = w.pace.rest(rand.Float64())
				continue
			}
			return err
		}
		w.pace.answered(time.Since(began))
		for _, arrived := range w.arrived[:n] {
			arrived()
		}
		w.saved.AtHub, w.pieces, w.arrived, w.pause = atHub, w.pieces[n:], w.arrived[n:], w.pace.rest(rand.Float64())
	}
	w.pieces, w.bytes = nil, 0
	return nil
}
