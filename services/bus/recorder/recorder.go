// Package recorder keeps a node's record: it reads the journal behind the services, and answers for what it has kept.
//
// No service waits for it. A journal from before there was a record is read like any other, which is the whole migration.
package recorder

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/npuguard/npuguard/internal/host/retry"
	"github.com/npuguard/npuguard/internal/host/wakeup"
	"github.com/npuguard/npuguard/internal/model/record"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Real time, since these pace I/O.
const (
	// readAfter lets the services deal with a fact first, and a flood be read by the page.
	readAfter = time.Second
	// saveEvery bounds what a flood writes. The journal has what is not saved yet.
	saveEvery = 30 * time.Second
	// patience is how long a call, or the bus's stop, waits for the record to catch up.
	patience = time.Second
)

// Config is what a recorder needs.
type Config struct {
	Folder string
	Log    *slog.Logger
	// Journal returns the page after a sequence. It is nil while the bus has no store, and the record is then only read.
	Journal func(ctx context.Context, after uint64) (*pb.JournalResponse, error)
	// MakeRoom is called before so many bytes are written.
	MakeRoom func(bytes int64)
}

// Recorder is safe for concurrent use.
type Recorder struct {
	cfg   Config
	grown wakeup.Signal

	mu    sync.Mutex
	store *store // nil until it is opened, and after a failure
	last  uint64 // the journal's end, as last seen
}

// New touches no file, so that it delays no start.
func New(cfg Config) *Recorder { return &Recorder{cfg: cfg, grown: wakeup.New()} }

// Wake says that the journal has grown.
func (r *Recorder) Wake() { r.grown.Raise() }

// Run follows the journal until the context ends, and then saves.
func (r *Recorder) Run(ctx context.Context) {
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
		defer cancel()
		_ = r.catchUp(ctx) // the next start reads the rest
		r.save()
	}()
	var saved time.Time
	var due <-chan time.Time
	for pause := readAfter; retry.Pause(ctx, pause); {
		began := time.Now()
		behind, err := r.step(ctx)
		if err != nil && ctx.Err() == nil {
			r.cfg.Log.Warn("cannot add to the record; trying again", "cause", err)
		}
		if wait := saveEvery - time.Since(saved); wait > 0 {
			due = time.After(wait)
		} else if saved, due = time.Now(), nil; !r.save() {
			due = time.After(saveEvery)
		}
		switch {
		case err != nil:
			pause = saveEvery
		case behind: // half of the bus's one thread stays with the services
			pause = time.Since(began)
		default:
			select {
			case <-r.grown:
			case <-due:
			case <-ctx.Done():
			}
			pause = readAfter
		}
	}
}

// step reads one page, and reports whether the journal has more.
func (r *Recorder) step(ctx context.Context) (behind bool, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.open(); err != nil || r.cfg.Journal == nil {
		return false, err
	}
	page, err := r.cfg.Journal(ctx, r.store.fold.Position().GetSequence())
	if err != nil {
		return false, fmt.Errorf("read the journal: %w", err)
	}
	if r.last = page.GetLast(); r.store.fold.Follow(page.GetStoreId(), page.GetLast()) {
		r.store.unsaved = true
		_ = r.store.save() // before its serials are given out; a disk that fails is reported at the next save
		return true, nil
	}
	if err := r.store.take(page); err != nil {
		r.store = nil
		return false, err
	}
	return r.store.fold.Position().GetSequence() < r.last, nil
}

func (r *Recorder) open() (err error) {
	if r.store == nil {
		r.store, err = open(files{r.cfg.Folder, r.cfg.Log, r.cfg.MakeRoom})
	}
	return err
}

// catchUp reads to the journal's end, or until its patience is over.
func (r *Recorder) catchUp(ctx context.Context) error {
	for began := time.Now(); ; {
		if behind, err := r.step(ctx); !behind || time.Since(began) > patience {
			return err
		}
	}
}

// save reports whether all is on disk.
func (r *Recorder) save() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.store == nil {
		return true
	}
	err := r.store.save()
	if err != nil {
		r.cfg.Log.Warn("cannot save the record; it is kept in memory meanwhile", "cause", err)
	}
	return err == nil
}

// Page answers a request. The page reflects all that the journal had, unless it says how far behind it is.
func (r *Recorder) Page(ctx context.Context, req *pb.RecordRequest) (*pb.RecordResponse, error) {
	if err := record.Check(req); err != nil {
		return nil, err
	}
	if err := r.catchUp(ctx); err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.open(); err != nil {
		return nil, err
	}
	return r.store.page(req, r.last)
}
