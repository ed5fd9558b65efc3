package core

import (
	"time"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// subscription is the state of the events.
type subscription struct {
	pollingOnly string // why there are none
	watching    bool   // or there is no use in trying
	subscribing bool
	watchBegan  stamp.Stamp
	watchDue    stamp.Stamp
	watchRetry  backoff
}

// Subscribed notes that events arrive from now on. None is replayed, so every chip is read again.
func (t *Tracker) Subscribed(now stamp.Stamp) {
	t.subscribing, t.watching, t.watchBegan, t.pollingOnly = false, true, now, ""
	for _, c := range t.chips {
		c.behind = true
		if c.blind == "" {
			c.lookBy(now)
		}
		// The events of changes found before now will never come.
		for _, f := range c.faults {
			f.echoes = nil
		}
	}
}

// Unsubscribed notes that the subscription was lost or refused. If for good, it is not tried again.
func (t *Tracker) Unsubscribed(cause error, forGood bool, now stamp.Stamp) {
	if t.watching {
		for _, c := range t.chips {
			c.behind = true
		}
		if now.Sub(t.watchBegan) > driverRetryMax {
			t.watchRetry = 0
		}
	}
	wait := time.Duration(t.watchRetry) // none at first, as every moment may lose an event
	t.watchRetry.next(driverRetry, partialRetryMax)
	t.subscribing, t.watching, t.pollingOnly, t.watchDue = false, forGood, describe(cause), now.Add(wait)
}

// Event takes an event of the subscription, received now. It reports whether a task has come forward.
func (t *Tracker) Event(id npu.ChipID, code npu.Code, assertion pb.Assertion, severity pb.Severity, text string, now stamp.Stamp) (hurry bool) {
	c := t.chip(id)
	if c == nil || !c.listed {
		hurry = t.listSoon()
	}
	if code == 0 || derived(code) || assertion != occur && assertion != recovered && assertion != notice {
		return hurry
	}
	if c == nil {
		return hurry // its first look will find what is still active
	}
	due := c.due
	switch {
	case code == npu.CodeResetFinished:
		c.rebooted(now)
		t.endHang(c, now)
	case len(c.faults) >= MaxCodes && c.faults[code] == nil:
		t.discarded++
		c.hurry(now)
	default:
		c.hear(event{code: code, assertion: assertion, severity: severity, text: text, source: subscribed, at: now}, t.isA5() && portCode(code))
		if portCode(code) {
			t.derivePorts(subscribed, now)
			c.hurry(now) // only a look tells how many ports
		}
	}
	return hurry || c.due != due
}
