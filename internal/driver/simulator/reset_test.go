package simulator_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/driver/call"
	"github.com/npuguard/npuguard/internal/driver/simulator"
)

func TestABootPassesThroughItsStagesChipByChip(t *testing.T) {
	p := start(t, simulator.Duo).subscribed()
	p.gives(call.Reset, 0, "[]", call.InBand)
	for _, stage := range []struct {
		after                time.Duration
		first, second        simulator.Phase
		status, health, list string
	}{
		{0, simulator.OffBus, simulator.OffBus, "-8001", "[4294967295]", "-8005"},
		{20 * time.Second, simulator.Starting, simulator.Starting, "[0]", "-8012", "-8005"},
		{20 * time.Second, simulator.OSUp, simulator.OSUp, "[3]", "-8012", "-8005"},
		{5 * time.Second, simulator.Up, simulator.OSUp, "[16]", "[0]", "[]"},
		{15 * time.Second, simulator.Up, simulator.Up, "[16]", "[0]", "[]"},
	} {
		p.after(stage.after, stage.first, stage.second)
		p.gives(call.BootStatus, 0, stage.status)
		p.gives(call.Health, 0, stage.health)
		p.gives(call.Codes, 0, stage.list)
	}
	p.same(p.heard(), "[8C2FA009/2 8C2FA009/2]")
}

func TestRefusedResetsAreLogged(t *testing.T) {
	p := start(t, simulator.Duo).subscribed()
	p.gives(call.Reset, 1, "-8255", call.InBand)
	p.ok(p.SetProcesses(1, 7))
	p.gives(call.Reset, 0, "-8006", call.InBand)
	p.ok(p.SetProcesses(1))
	p.gives(call.Reset, 0, "[]", call.InBand)
	p.gives(call.Reset, 0, "-8006", call.InBand)
	var log []string
	for _, r := range p.State().Resets {
		log = append(log, fmt.Sprintf("%d:%v/%t/%t", r.Target, r.Down, r.Busy, r.Overlapped))
	}
	p.same(log, "[1:[]/false/false 0:[]/true/false 0:[0 1]/false/false 0:[]/false/true]")
}

func TestOutcomes(t *testing.T) {
	for _, c := range []struct {
		outcome       simulator.Outcome
		driver        simulator.Driver
		status        string
		phase         simulator.Phase
		codes, events string
	}{
		{simulator.Cures, simulator.Driver{BootNotice: simulator.AsOccurred}, "[]", simulator.Up, "[]", "[8C2FA009/1]"},
		{simulator.Cures, simulator.Driver{BootNotice: simulator.AsRecovered}, "[]", simulator.Up, "[]", "[8C2FA009/0]"},
		{simulator.Cures, simulator.Driver{BootNotice: simulator.NotSent, RecoverOnBoot: true}, "[]", simulator.Up, "[]", "[80E18005/0]"},
		{simulator.CallFails, simulator.Driver{}, "-8015", simulator.Up, "[80E18005]", "[]"},
		{simulator.NoEffect, simulator.Driver{}, "[]", simulator.Up, "[80E18005]", "[]"},
		{simulator.BootSticks, simulator.Driver{}, "[]", simulator.OSUp, "[80E18005]", "[]"},
		{simulator.NeverReturns, simulator.Driver{}, "[]", simulator.OffBus, "[80E18005]", "[]"},
		{simulator.FaultSurvives, simulator.Driver{}, "[]", simulator.Up, "[80E18005]", "[8C2FA009/2 80E18005/1]"},
	} {
		t.Run(string(c.outcome), func(t *testing.T) {
			p := start(t, simulator.A2Cards)
			p.ok(p.Raise(0, fault))
			p.subscribed()
			p.ok(p.SetDriver(c.driver))
			p.ok(p.SetResetOutcome(c.outcome))
			p.gives(call.Reset, 0, c.status, call.InBand)
			p.after(time.Hour, c.phase)
			p.same(p.State().Chips[0].Codes, c.codes)
			p.same(p.heard(), c.events)
		})
	}
}

func TestOutOfBandNeedsItsOrder(t *testing.T) {
	p := start(t, simulator.A3).subscribed()
	p.gives(call.Detach, 0, "[]")
	p.gives(call.Reset, 8, "-8015", call.OutOfBand) // the brother card
	p.another().subscribed().gives(call.Reset, 0, "-8015", call.OutOfBand)
	p.gives(call.Reset, 0, "[]", call.OutOfBand)
	p.after(time.Hour, simulator.Detached)
	p.gives(call.Rescan, 0, "[]")
	p.after(time.Minute, simulator.Up, simulator.Up)
}

func TestABootCanBeHeld(t *testing.T) {
	p := start(t, simulator.A2Cards).subscribed()
	p.Hold(simulator.Booting)
	p.gives(call.Reset, 0, "[]", call.InBand)
	p.after(time.Hour, simulator.Starting)
	p.gives(call.BootStatus, 0, "[0]")
	p.Release(simulator.Booting)
	p.after(0, simulator.Up)
}
