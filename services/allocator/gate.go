package allocator

import (
	"context"
	"fmt"
	"math"

	"github.com/npuguard/npuguard/internal/bus/shell"
)

// This file is how calls from kubelet and the resetter reach the books, which belong to the loop.

// The two ways to hold the gate.
const (
	shared    int64 = 1
	exclusive int64 = math.MaxInt32
)

// locked runs work with the gate held.
func (s *service) locked(ctx context.Context, hold int64, work func() error) error {
	if err := s.gate.Acquire(ctx, hold); err != nil {
		return fmt.Errorf("the allocator is held up by kubelet or the bus: %w", err)
	}
	defer s.gate.Release(hold)
	return work()
}

// ask runs a question on the loop, and returns its answer once all that it did is saved.
func ask[T any](ctx context.Context, sh *shell.Shell, question func(*shell.Step) (T, error)) (T, error) {
	var answer, none T
	var refusal error
	if err := sh.Do(ctx, func(step *shell.Step) { answer, refusal = question(step) }); err != nil {
		return none, fmt.Errorf("the allocator cannot save its state: %w", err)
	}
	return answer, refusal
}

// askAfresh is [ask] on books that hold kubelet's answer of just now, with no grant made since.
func askAfresh[T any](ctx context.Context, s *service, question func(*shell.Step) (T, error)) (answer T, err error) {
	err = s.locked(ctx, exclusive, func() error {
		book := s.askKubelet(ctx)
		answer, err = ask(ctx, s.sh, func(step *shell.Step) (T, error) {
			book(step)
			return question(step)
		})
		return err
	})
	return answer, err
}
