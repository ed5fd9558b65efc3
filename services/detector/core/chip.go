package core

import (
	"maps"
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const (
	occur     = pb.Assertion_ASSERTION_OCCUR
	recovered = pb.Assertion_ASSERTION_RECOVER
	notice    = pb.Assertion_ASSERTION_NOTICE

	subscribed = pb.FaultSource_FAULT_SOURCE_SUBSCRIPTION
	polled     = pb.FaultSource_FAULT_SOURCE_POLL
	caughtUp   = pb.FaultSource_FAULT_SOURCE_CATCH_UP
)

const (
	// echoWindow is how late an event may come and still be taken for the change that a poll has already found.
	echoWindow = 10 * time.Second
	// lagWindow is how long the code list may contradict an event before the list is believed.
	lagWindow = 5 * time.Second
	// lingerWindow is how long after that a listed code may still be the fault that the event ended.
	lingerWindow = 30 * time.Second

	// listCapacity is the most codes that the driver lists. A full list may leave some out.
	listCapacity = 128

	// MaxActive is four times what the driver can list for a chip. Further occurrences count as notices.
	MaxActive = 512
	// MaxCodes bounds the different codes that are remembered of one chip. Events of further codes are discarded.
	MaxCodes = 16384

	// maxEchoes matters only if rereads come far faster than polls.
	maxEchoes = 16

	// textQuiet is how long the driver's text for a code is not repeated, while the code keeps coming.
	textQuiet = time.Minute
	// A chip's events carry texts at this rate, however many codes it has.
	textBurst, textInterval = 32, time.Second
)

// event is a [pb.FaultEvent] before it is published.
type event struct {
	code      npu.Code
	assertion pb.Assertion
	severity  pb.Severity
	source    pb.FaultSource
	at        stamp.Stamp
	repeats   uint32
	text      string
}

// echo is an event that may still be on its way, for a change that a poll found first.
type echo struct {
	raised bool
	found  stamp.Stamp
}

// fault is what is known of one code on one chip.
type fault struct {
	active   bool
	severity pb.Severity
	// guessed says that the severity is the chip's health, and not the driver's word on this code.
	guessed bool
	// counted is false if nothing has been heard of the code but a recovery.
	counted bool
	// unlisted says that no code list has shown the latest episode.
	unlisted bool
	// overtook is set by an event that came during the present look, whose answer may thus be older.
	overtook bool
	// trusted is the time until which the last event outweighs the code list.
	trusted stamp.Stamp
	echoes  []echo // oldest first
	rate    bucket
	worded  bucket
}

// chip reconciles one chip's two sources, events and looks, into one history.
type chip struct {
	id     npu.ChipID
	faults map[npu.Code]*fault
	active int  // how many of faults are
	offBus bool // at the last look
	// allUBoEDown is the last that was learnt of the ports, in this episode of their fault.
	allUBoEDown bool
	portsUntold bool // the last try to count them failed
	out         backlog
	wiped       bool // see forget.go
	texts       bucket
	sight
	slot
	stillness
	contest *pb.Contest // nil unless the last sample found one
}

func newChip(id npu.ChipID) *chip {
	return &chip{id: id, faults: map[npu.Code]*fault{}, out: newBacklog()}
}

func (c *chip) fault(code npu.Code) *fault {
	if c.faults[code] == nil {
		c.faults[code] = &fault{}
	}
	return c.faults[code]
}

func (c *chip) has(code npu.Code) bool {
	return c != nil && c.faults[code] != nil && c.faults[code].active
}

// record applies a change and queues it for the journal.
func (c *chip) record(e event) {
	f := c.fault(e.code)
	f.counted = true
	if !f.active {
		f.unlisted = e.source == subscribed
	}
	switch e.assertion {
	case occur:
		if !f.active {
			c.active++
		}
		f.active, f.severity, f.guessed = true, e.severity, f.guessed && e.source != subscribed
	case recovered:
		c.active--
		f.active, e.severity = false, f.severity
	default:
	}
	if e.code == npu.CodeDropped && e.source == subscribed {
		c.doubt()
	}
	// No list of the codes for memory is whole, so any fault of the chip itself has its wear read.
	c.faulted = c.faulted || e.assertion != recovered && !e.code.Outage() && !derived(e.code)
	if e.text != "" && (!f.worded.take(e.at, 1, textQuiet) || !c.texts.take(e.at, textBurst, textInterval)) {
		e.text = ""
	}
	c.out.add(e, f.rate.take(e.at, EventBurst, eventInterval))
}

// hear takes an event from the subscription. With ofPort, it tells of one port among several that share its code.
func (c *chip) hear(e event, ofPort bool) {
	f := c.fault(e.code)
	f.overtook = true
	raised := e.assertion != recovered
	if f.absorb(e) {
		// A poll only guesses the severity, and only a reading can supply it without counting again.
		corrects := raised && f.active && f.severity != e.severity
		if c.owesReading = c.owesReading || corrects; corrects || raised != f.active {
			c.hurry(e.at)
		}
		if raised {
			f.severity, f.guessed = e.severity, false
		}
		if raised || f.active {
			return
		}
	}
	if e.assertion == occur && !f.active && c.active >= MaxActive {
		e.assertion = notice
	}
	switch {
	case !raised && e.code == npu.CodeDropped && c.offBus:
		// The heartbeat is back before the chip has booted. A look will see the end of the drop.
		c.hurry(e.at)
		return
	case !raised && ofPort && f.active && !c.portsUntold:
		// One port is back, and others may not be. A look will tell.
		f.trusted = stamp.Stamp{}
		return
	case raised || f.active:
		c.record(e)
	}
	if !f.active || e.assertion == occur {
		f.trusted = e.at.Add(lagWindow)
	}
}

// absorb reports whether a poll has already recorded the change that e announces.
// Events come in order, so the echoes that e passes over were lost.
func (f *fault) absorb(e event) bool {
	raised := e.assertion != recovered
	i := slices.IndexFunc(f.echoes, func(x echo) bool {
		// The driver may take long to miss the heartbeat of a chip that is known to be off the bus.
		patient := e.code == npu.CodeDropped && f.active && x == f.echoes[len(f.echoes)-1]
		return x.raised == raised && (patient || e.at.Sub(x.found) <= echoWindow)
	})
	if i < 0 {
		f.echoes = nil
		return false
	}
	f.echoes = f.echoes[i+1:]
	return true
}

// reconcile makes the active set agree with a look, except where an event knows better.
func (c *chip) reconcile(look Look, now stamp.Stamp) {
	c.offBus = look.OffBus
	shown := map[npu.Code]bool{}
	for _, code := range look.Codes {
		if code != 0 && code != npu.CodeResetFinished {
			shown[code], c.fault(code).unlisted = true, false
		}
	}
	if look.LinkDown {
		shown[npu.CodeLinkDown] = true
	}
	if look.OffBus {
		// Health does not lag as the list does.
		f := c.fault(npu.CodeDropped)
		shown[npu.CodeDropped], f.unlisted, f.trusted = true, false, stamp.Stamp{}
	}
	if look.Health == pb.Severity_SEVERITY_CRITICAL && c.onlyHeard(npu.CodeDropped) {
		shown[npu.CodeDropped] = true
	}
	for code, f := range c.faults {
		if f.active && look.Ports.keep(code) {
			shown[code] = true
		}
	}
	for code := range shown {
		c.fault(code)
	}
	for _, code := range slices.Sorted(maps.Keys(c.faults)) {
		// What a lost chip or a full list leaves out has not ended.
		unknown := !shown[code] && (shown[npu.CodeDropped] || len(look.Codes) >= listCapacity && code != npu.CodeDropped)
		if !derived(code) && !unknown {
			c.compare(code, shown[code], look, now)
		}
	}
	if look.LinkDown && !slices.Contains(look.Codes, npu.CodeLinkDown) {
		c.faults[npu.CodeLinkDown].unlisted = true
	}
	c.reassess(look)
	c.forget(now)
}

func (c *chip) compare(code npu.Code, shown bool, look Look, now stamp.Stamp) {
	f := c.faults[code]
	switch {
	case shown == f.active:
		// A list that never showed the episode may be behind all of it.
		if !f.overtook && !f.unlisted {
			f.trusted = stamp.Stamp{}
		}
	case f.overtook:
		c.hurry(now)
	case c.began.Until(f.trusted) > 0:
		c.lookBy(f.trusted)
	case shown && f.counted && f.trusted.Boot == now.Boot && c.began.Sub(f.trusted) <= lingerWindow:
		// The list never let go of an occurrence that is counted. A reading makes it active without counting it again.
		f.assess(code, look)
		f.active, f.trusted = true, stamp.Stamp{}
		c.active++
		c.owesReading = true
	default:
		e := event{code: code, assertion: recovered, source: c.source, at: now}
		if shown {
			f.assess(code, look)
			e.assertion, e.severity = occur, f.severity
		}
		c.record(e)
		f.echoes = slices.DeleteFunc(f.echoes, func(x echo) bool { return now.Sub(x.found) > echoWindow })
		f.echoes = append(f.echoes[max(len(f.echoes)-maxEchoes, 0):], echo{raised: shown, found: now})
	}
}

// forget drops the codes of which nothing needs remembering.
func (c *chip) forget(now stamp.Stamp) {
	maps.DeleteFunc(c.faults, func(code npu.Code, f *fault) bool {
		echoing := len(f.echoes) > 0 && now.Sub(f.echoes[len(f.echoes)-1].found) <= echoWindow
		return !f.active && !echoing && now.Until(f.trusted) == 0 && f.rate.full(now) && !c.out.merging(code)
	})
}

// rebooted notes that the chip has started afresh, which ends faults without a word.
func (c *chip) rebooted(now stamp.Stamp) {
	for _, f := range c.faults {
		if f.active {
			f.trusted = stamp.Stamp{}
		}
	}
	if f := c.faults[npu.CodeDropped]; f != nil {
		f.unlisted = false
	}
	c.hung, c.listDue = false, now
	c.doubt()
	c.hurry(now)
}

// activeCodes returns the active set, with the severity of each code.
func (c *chip) activeCodes() map[npu.Code]pb.Severity {
	codes := map[npu.Code]pb.Severity{}
	for code, f := range c.faults {
		if f.active {
			codes[code] = f.severity
		}
	}
	return codes
}
