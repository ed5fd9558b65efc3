package core

import (
	"time"

	"github.com/npuguard/npuguard/internal/model/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const (
	// A chip whose query fails is asked again after a wait that doubles between these.
	failedRetry, failedRetryMax = time.Second, 30 * time.Second
	// One whose query hangs waits longer, as each try takes a process of its own.
	hungRetry, hungRetryMax = 10 * time.Second, 30 * time.Second

	// quietListInterval is how often the code list is read of a chip that is healthy and whose events say nothing.
	quietListInterval = time.Minute

	// Events can bring a chip's look forward this often, so that a flood of them is no flood of driver calls.
	hurryBurst, hurryInterval = 10, time.Second
)

// sight is whether a chip can be read, and when it is read next.
type sight struct {
	listed bool   // in the inventory that the driver gave this process
	blind  string // why the last look failed
	hung   bool   // it failed by never returning
	asked  bool   // a look has ended, or is overdue

	due     stamp.Stamp // the zero value is at once
	listDue stamp.Stamp // of the code list
	portDue stamp.Stamp // of the RoCE port
	retry   backoff
	hurries bucket

	behind      bool // changes may have gone unseen for long
	owesReading bool
	// requested says that the look under way is for a Reread.
	requested bool

	// Of the look in progress.
	looking bool
	askPort bool
	began   stamp.Stamp
	source  pb.FaultSource
	glance  bool // good health is answer enough
}

// lookBy brings the next look forward, unless the chip is left alone for hanging.
func (s *sight) lookBy(t stamp.Stamp) {
	if !s.hung && t.Until(s.due) > 0 {
		s.due = t
	}
}

// hurry has the chip looked at as soon as its allowance permits.
func (s *sight) hurry(now stamp.Stamp) {
	if now.Until(s.due) > 0 && !s.hurries.take(now, hurryBurst, hurryInterval) {
		now = now.Add(hurryInterval)
	}
	s.lookBy(now)
}

// backOff puts off the next look, after one that has failed.
func (s *sight) backOff(now stamp.Stamp) {
	least, most := failedRetry, failedRetryMax
	if s.hung {
		least, most = hungRetry, hungRetryMax
	}
	s.due = now.Add(s.retry.next(least, most))
}
