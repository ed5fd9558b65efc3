package resetter_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/gofrs/flock"

	"github.com/npuguard/npuguard/internal/testkit/bustest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func TestACallThatOutlivesItsLockFileStillHoldsResetsBack(t *testing.T) {
	n := newNode(t)
	n.serveHooks()
	bustest.Must(t, os.MkdirAll(filepath.Dir(n.Dir.ResetLock()), 0o755))
	lock := flock.New(n.Dir.ResetLock())
	bustest.Must(t, lock.Lock())
	defer lock.Close()
	bustest.Must(t, os.Remove(n.Dir.ResetLock()))
	n.start()
	n.raise()
	n.sitOutTheWait()
	n.awaitCause(pb.BlockCause_BLOCK_CAUSE_OTHER_RESET)

	bustest.Must(t, lock.Unlock())
	n.until("the next wait", func(s *pb.ResetterState) bool { return s.GetBlocked()[0].GetUntilMs() != 0 })
	n.advance(n.cfg.IdleWait)
	n.awaitEnd(pb.Outcome_OUTCOME_SUCCEEDED, 1)
}
