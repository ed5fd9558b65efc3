package busserver

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/npuguard/npuguard/internal/role"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// On opening a stream, NATS cuts off whatever it cannot read. So the state stream, which
// is small, is copied first, and the copy is kept if a snapshot turns out to be missing.

// aside is the copy, and the revisions that it should hold.
type aside struct {
	path     string
	receipts map[role.Role]uint64
}

func copyState(cfg Config) aside {
	folder := cfg.Dir.Service(role.Bus)
	a := aside{path: filepath.Join(folder, "unchecked"), receipts: map[role.Role]uint64{}}
	for _, r := range role.Services() {
		a.receipts[r] = cfg.Dir.Receipt(r)
	}
	// A copy that is there already is from a start that died, and so from before any cut.
	if _, err := os.Stat(a.path); err == nil {
		return a
	}
	partial := a.path + ".partial"
	err := errors.Join(os.RemoveAll(partial), os.CopyFS(partial, os.DirFS(filepath.Join(folder, "jetstream", "$G", "streams", stateStream))))
	if err == nil {
		err = os.Rename(partial, a.path)
	}
	if _ = os.RemoveAll(partial); err != nil && !errors.Is(err, fs.ErrNotExist) {
		cfg.Log.Warn("cannot copy the saved state before opening it", "cause", err)
	}
	return a
}

// settle keeps the copy if any service's state is damaged, and otherwise removes it.
func (a aside) settle(ctx context.Context, cfg Config, s *streams) error {
	var damaged []role.Role
	for _, r := range role.Services() {
		resp, err := s.snapshot(ctx, &pb.StateRequest{Source: string(r)})
		if err != nil {
			return err
		}
		if resp.GetSnapshot().GetRevision() < a.receipts[r] {
			damaged = append(damaged, r)
		}
	}
	if len(damaged) == 0 {
		return os.RemoveAll(a.path)
	}
	kept := filepath.Join(filepath.Dir(a.path), "damaged-"+time.Now().UTC().Format("20060102T150405.000Z"))
	if os.Rename(a.path, kept) != nil {
		kept = "nothing"
	}
	cfg.Log.Error("saved state is damaged or gone", "of", damaged, "set_aside", kept)
	return nil
}
