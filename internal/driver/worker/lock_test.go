package worker_test

import (
	"github.com/npuguard/npuguard/internal/driver/worker"
)

func (r rig) lockIsFree(want bool) {
	r.t.Helper()
	got(worker.ResetLockFree(r.StateDir)).is(r, want)
}
