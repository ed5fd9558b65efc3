package core_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/testkit/scenario"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// model is one code on one chip, done the naive way: it keeps everything, knows
// no deadlines, and looks at it all again every second. Times are whole seconds.
type model struct {
	frequency *pb.FrequencyRule
	duration  *pb.DurationRule

	now, since, onset, gone int
	active                  bool
	hits                    []int       // occurrences since the last release
	lengths                 map[int]int // of the episodes that they began, as far as seen
	long                    []int       // onsets of the escalations by duration
	reasons                 map[pb.ReasonKind]*modelReason
}

type modelReason struct {
	level pb.Level
	time  int
}

const (
	byFrequency = pb.ReasonKind_REASON_KIND_FREQUENCY
	byDuration  = pb.ReasonKind_REASON_KIND_DURATION
	isolated    = pb.Level_LEVEL_MANUALLY_SEPARATE_NPU
)

// tick is the instant after a whole second, by when a limit that was reached has been exceeded.
func (m *model) tick() {
	if m.duration != nil && m.active && m.reasons[byDuration] == nil && m.now-m.onset >= int(m.duration.FaultTimeoutSeconds) {
		m.reasons[byDuration] = &modelReason{m.duration.Level, slices.Max(append([]int{m.onset + int(m.duration.FaultTimeoutSeconds)}, m.hits...))}
		m.long = append(m.long, m.onset)
		m.count(m.onset)
	}
	quiet := m.now - m.gone
	if m.reasons[byDuration] != nil && m.duration != nil && !m.active && quiet >= int(m.duration.RecoverTimeoutSeconds) {
		m.release(byDuration, m.frequency != nil)
	}
	if wait := int(m.frequency.GetReleaseSeconds()); m.reasons[byFrequency] != nil && wait > 0 && !m.active && quiet >= wait {
		m.release(byFrequency, false)
	}
	m.now++
}

func (m *model) count(now int) {
	if m.frequency == nil || m.reasons[byFrequency] != nil {
		return
	}
	counted := m.hits
	if m.duration != nil {
		counted = m.long
	}
	counted = slices.DeleteFunc(slices.Clone(counted), func(t int) bool { return now-t > int(m.frequency.WindowSeconds) })
	expired := !m.active && m.frequency.ReleaseSeconds > 0 && now-m.gone > int(m.frequency.ReleaseSeconds)
	if len(counted) >= int(m.frequency.Times) && !expired {
		m.reasons[byFrequency] = &modelReason{m.frequency.Level, counted[len(counted)-1]}
	}
}

func (m *model) release(kind pb.ReasonKind, keepLong bool) {
	delete(m.reasons, kind)
	m.hits, m.onset = nil, m.now
	if !keepLong {
		m.long = nil
	}
}

func (m *model) occur() {
	if !m.active {
		m.active, m.since, m.onset = true, m.now, m.now
	}
	m.hits = append(m.hits, m.now)
	for _, r := range m.reasons {
		r.time = m.now
	}
	if m.duration == nil {
		m.count(m.now)
	}
}

func (m *model) recover() {
	if m.active {
		m.active, m.gone, m.lengths[m.since] = false, m.now, m.now-m.since
	}
}

func (m *model) setRules(f *pb.FrequencyRule, d *pb.DurationRule) {
	retimed := d != nil && (m.duration == nil ||
		d.FaultTimeoutSeconds != m.duration.FaultTimeoutSeconds || d.RecoverTimeoutSeconds != m.duration.RecoverTimeoutSeconds)
	m.frequency, m.duration = f, d
	for kind, level := range map[pb.ReasonKind]pb.Level{byFrequency: f.GetLevel(), byDuration: d.GetLevel()} {
		if r := m.reasons[kind]; r != nil && level != 0 {
			r.level = level
		} else if r != nil && r.level != isolated {
			m.release(kind, false)
		}
	}
	if retimed && len(m.hits) > 0 {
		m.relive()
	}
	m.count(m.now)
}

// relive plays the remembered episodes, second by second, to a model that had the new duration rule all along.
func (m *model) relive() {
	if m.active {
		m.lengths[m.since] = m.now - m.since
	}
	m.long = slices.DeleteFunc(m.long, func(t int) bool { return t >= m.hits[0] })
	past := newModel(m.hits[0])
	past.duration = m.duration
	for past.now < m.now {
		if past.active && past.now == past.since+m.lengths[past.since] {
			past.recover()
		}
		if slices.Contains(m.hits, past.now) {
			wasActive := past.active
			if past.occur(); !wasActive && m.lengths[past.now] == 0 {
				past.recover()
			}
		}
		before := past.reasons[byDuration]
		if past.tick(); before == nil && past.reasons[byDuration] != nil {
			m.long = append(m.long, past.onset)
		}
	}
	if m.reasons[byDuration] == nil && past.reasons[byDuration] != nil {
		m.reasons[byDuration] = past.reasons[byDuration]
	}
}

func newModel(now int) *model {
	return &model{now: now, lengths: map[int]int{}, reasons: map[pb.ReasonKind]*modelReason{}}
}

func TestCoreAgreesWithTheNaiveModel(t *testing.T) {
	scenario.Random(t, 1500, func(t *rapid.T) {
		codes := []npu.Code{0x80E21007, npu.CodeLinkDown}
		n, models := newNode(1), []*model{newModel(0), newModel(0)}
		n.start()
		var commands []*pb.Fact
		for range 80 {
			for range rapid.SampledFrom([]int{1, 1, 1, 2, 3, 5, 9}).Draw(t, "seconds") {
				models[0].tick()
				models[1].tick()
			}
			n.passTo(time.Duration(models[0].now)*time.Second, func() {})
			i := rapid.SampledFrom([]int{0, 0, 0, 1}).Draw(t, "code")
			m, event := models[i], &pb.FaultEvent{Code: uint64(codes[i])}
			switch action := rapid.SampledFrom(strings.Fields("occur recover occur recover notice rules restart release duplicate read")).Draw(t, "action"); action {
			case "occur", "recover", "notice":
				wasActive := m.active
				if action != "recover" {
					m.occur()
				}
				if action == "recover" || (action == "notice" && !wasActive) {
					m.recover()
				}
				event.Assertion = pb.Assertion(pb.Assertion_value["ASSERTION_"+strings.ToUpper(action)])
				n.event(event)
			case "rules":
				f, d := drawRules(t)
				n.readAll() // the model sees the chip every second
				m.setRules(f, d)
				models[1-i].count(m.now)
				n.setRules(codes[i], proto.CloneOf(f), proto.CloneOf(d))
			case "release":
				all := rapid.Bool().Draw(t, "all levels")
				for _, m := range models {
					for kind, r := range m.reasons {
						if all || r.level == isolated {
							m.release(kind, false)
						}
					}
				}
				order := &pb.Command_Release_{Release: &pb.Command_Release{AllLevels: all}}
				commands = append(commands, &pb.Fact{Body: &pb.Fact_Command{Command: &pb.Command{Action: order}}})
				n.apply(commands[len(commands)-1])
			case "duplicate":
				if len(commands) > 0 {
					n.apply(rapid.SampledFrom(commands).Draw(t, "command"))
				}
			case "restart":
				before := n.core.State()
				if n.restart(); !proto.Equal(before, n.core.State()) {
					t.Fatalf("a restart changed the state from\n%v\nto\n%v", before, n.core.State())
				}
			case "read":
				n.readAll()
			}
			compare(t, n.core.Health().GetChips()[0], codes, models)
		}
	})
}

func drawRules(t *rapid.T) (f *pb.FrequencyRule, d *pb.DurationRule) {
	levels := []pb.Level{pb.Level_LEVEL_SUB_HEALTH_FAULT, pb.Level_LEVEL_SEPARATE_NPU, isolated}
	kinds := rapid.SampledFrom([]string{"both", "frequency", "duration", "both", "frequency", "none"}).Draw(t, "rules")
	if kinds == "both" || kinds == "frequency" {
		f = &pb.FrequencyRule{
			Times: rapid.Uint32Range(1, 4).Draw(t, "times"), WindowSeconds: rapid.SampledFrom([]uint32{200, 30, 5}).Draw(t, "window"),
			Level: rapid.SampledFrom(levels).Draw(t, "level"), ReleaseSeconds: rapid.Uint32Range(0, 20).Draw(t, "release"),
		}
	}
	if kinds == "both" || kinds == "duration" {
		d = &pb.DurationRule{
			FaultTimeoutSeconds: rapid.Uint32Range(0, 6).Draw(t, "timeout"), RecoverTimeoutSeconds: rapid.Uint32Range(0, 8).Draw(t, "recover"),
			Level: rapid.SampledFrom(levels[:2]).Draw(t, "level"),
		}
	}
	return f, d
}

func compare(t *rapid.T, v *pb.ChipHealth, codes []npu.Code, models []*model) {
	var got, want []string
	for _, r := range v.GetReasons() {
		got = append(got, fmt.Sprint(r.GetSpelling(), " ", r.GetKind(), " ", r.GetLevel(), " at ", (r.GetUpgradeTimeMs()-startMs)/1000))
	}
	listed, unhealthy := false, false
	for i, m := range models {
		for kind, r := range m.reasons {
			want = append(want, fmt.Sprint(codes[i], " ", kind, " ", r.level, " at ", r.time))
			listed = listed || r.level == isolated
			unhealthy = unhealthy || listed || (!codes[i].Network() && r.level == pb.Level_LEVEL_SEPARATE_NPU)
		}
	}
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) || listed != (v.GetIsolationId() != "") || unhealthy != v.GetUnhealthy() {
		t.Fatalf("at %d s the core has %q (isolation %q, unhealthy %v), and the model %q", models[0].now, got, v.GetIsolationId(), v.GetUnhealthy(), want)
	}
}
