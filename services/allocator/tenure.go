package allocator

import (
	"context"
	"encoding/json"
	"os"
	"time"

	"github.com/npuguard/npuguard/internal/bus/shell"
	"github.com/npuguard/npuguard/internal/host/wakeup"
	"github.com/npuguard/npuguard/internal/model/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/allocator/deviceplugin"
)

const (
	// longAbsence is how old the last note of a tenure may be. Past that, the list may well have been edited meanwhile.
	longAbsence = 15 * time.Minute
	noteEvery   = 5 * time.Minute
)

// tenure is the time for which kubelet has had its chips from us and from no other plugin. After a break in it, the
// ConfigMap may list chips that the saved verdict calls healthy.
//
// Every plugin for these chips must make one of their sockets, and we leave ours in place when we stop. So
// to find that ours is still the newest shows that none has served. A note that is lost or torn only costs a read of the ConfigMap.
type tenure struct {
	path     string // of the note
	last     tenureNote
	unbroken bool // it has held at some time since the start, and no other socket has been seen since
}

type tenureNote struct {
	SocketMade int64 // Unix nanoseconds; unlike an inode's number, it is not used again
	At         stamp.Stamp
}

func loadTenure(path string) *tenure {
	t := &tenure{path: path}
	if text, err := os.ReadFile(path); err != nil || json.Unmarshal(text, &t.last) != nil {
		t.last = tenureNote{}
	}
	return t
}

// lastMade returns when the newest of the files was made, or 0.
func lastMade(paths []string) (nanos int64) {
	for _, path := range paths {
		if file, err := os.Stat(path); err == nil {
			nanos = max(nanos, file.ModTime().UnixNano())
		}
	}
	return nanos
}

// inspect looks at the chips' sockets before we make any. While we run, to find none only means that kubelet has restarted.
func (t *tenure) inspect(sockets []string, now stamp.Stamp) {
	if made := lastMade(sockets); made != 0 {
		t.unbroken = made == t.last.SocketMade && (t.unbroken || now.Sub(t.last.At) < longAbsence)
	}
}

// inspectDriver is [tenure.inspect] for DRA, whose socket no plugin replaces. So that one must be the noted one,
// and a start of kubelet while we were away is a break, as it has removed the socket of any plugin that served.
func (t *tenure) inspectDriver(ours string, plugins []string, kubelet string, now stamp.Stamp) {
	if !t.unbroken {
		plugins = append(plugins, kubelet)
	}
	if t.inspect(append(plugins, ours), now); !t.unbroken || lastMade([]string{ours}) != t.last.SocketMade {
		t.end()
	}
}

// end makes a break that no later look at the sockets can undo.
func (t *tenure) end() { t.last, t.unbroken = tenureNote{}, false }

// renew notes that the tenure goes on.
func (t *tenure) renew(now stamp.Stamp) {
	t.last.At = now
	if text, err := json.Marshal(t.last); err == nil {
		_ = os.WriteFile(t.path, text, 0o600) // see [tenure]
	}
}

// holdTenure returns once the verdict may be offered on our sockets, which are among all of the chips' sockets.
func (s *service) holdTenure(ctx context.Context, ours []*deviceplugin.Socket, all []string) error {
	made := lastMade(all)
	if !s.tenure.unbroken {
		s.sh.Log.Info("another plugin may have served, or the ConfigMap been edited, so it is read before any chip is offered")
		done := make(chan struct{})
		if err := s.sh.Do(ctx, func(*shell.Step) { s.resumption, s.retell = &resumption{done: done}, true }); err != nil {
			return err
		}
		if !wakeup.Wait(ctx, done) {
			return context.Cause(ctx)
		}
		if err := deviceplugin.Check(ours); err != nil {
			return err
		}
	}
	s.tenure.last.SocketMade, s.tenure.unbroken = made, true
	s.tenure.renew(s.sh.Clock.Now())
	return nil
}

// resumption is a request, made through the journal, that the ConfigMap be adopted again.
type resumption struct {
	fact     string // its id
	store    string // the journal in which it was seen
	sequence uint64 // its place there; 0 until it is seen
	done     chan struct{}
}

// answeredBy reports whether the upgrader has read the request, and then the ConfigMap.
func (r *resumption) answeredBy(upgrader *pb.Snapshot) bool {
	state, read := upgrader.GetUpgrader(), upgrader.GetPosition()
	return r.sequence != 0 && read.GetStoreId() == r.store && read.GetSequence() >= r.sequence && state.GetAdopted() && state.GetHealth() != nil
}
