package shell

import (
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/tracespan"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Step gathers what a service does between two commits. It is valid only during the call that it was passed to.
type Step struct {
	sh       *Shell
	role     role.Role
	revision uint64 // of the last snapshot
	position *pb.Position
	serial   uint64
	outbox   []*pb.Fact
	weight   int // bytes that have gone into the outbox
	changed  bool
	actions  []func()
	prompt   []func()
	wake     *stamp.Stamp
}

// Now reads the clock.
func (s *Step) Now() stamp.Stamp { return s.sh.Clock.Now() }

// Sequence returns the journal entry being handled, or else the last one that was.
func (s *Step) Sequence() uint64 { return s.position.GetSequence() }

// StoreID names the journal that [Step.Sequence] counts in. Sequences of different stores have nothing in common.
func (s *Step) StoreID() string { return s.position.GetStoreId() }

// Changed has the service's state saved at the next commit.
func (s *Step) Changed() { s.changed = true }

// Publish puts a fact in the journal once the state is saved. It fills in the id, and the stamp if there is none.
func (s *Step) Publish(f *pb.Fact) {
	s.serial++
	f.Epoch, f.Serial = s.sh.Epoch, s.serial
	f.Id = fmt.Sprintf("%s-%d", f.Epoch, f.Serial)
	if f.Stamp == nil {
		f.Stamp = s.Now().Proto()
	}
	s.outbox, s.weight = append(s.outbox, f), s.weight+proto.Size(f)
	s.changed = true
}

// heavy reports whether the outbox must be committed before it grows any more.
func (s *Step) heavy() bool { return len(s.outbox) >= maxOutbox || s.weight >= maxOutboxBytes }

// After runs act on the loop once the state is saved and the facts are published. It must not block.
// A crash may lose it, so the saved state must tell a restored service what is left to do.
func (s *Step) After(act func()) { s.actions = append(s.actions, act) }

// Promptly is [Step.After], but in an undeterred service act runs even if the write is stuck.
func (s *Step) Promptly(act func()) { s.prompt = append(s.prompt, act) }

// Trace exports spans once the step is committed.
func (s *Step) Trace(spans ...tracespan.Span) {
	for _, sp := range spans {
		s.After(func() { s.sh.Tracer.Emit(sp) })
	}
}

// WakeAt has Decide called again by the earliest of the times. That holds until Decide next runs, so only Decide should call it.
func (s *Step) WakeAt(times ...stamp.Stamp) {
	for _, t := range times {
		if s.wake == nil || t.Sub(*s.wake) < 0 {
			s.wake = &t
		}
	}
}
