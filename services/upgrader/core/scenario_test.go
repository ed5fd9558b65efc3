package core_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/testkit/scenario"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/upgrader/core"
)

// Each scenario runs on a node of four chips whose code table is in newNode. It prints each
// decision, and a chip's verdict when that changes. "@" gives a time since the start.
func TestScenarios(t *testing.T) {
	scenario.Run(t, "testdata/*.txt", func(t *testing.T) func(scenario.Step) []string {
		p := &player{t: t, node: newNode(4), verdicts: map[string]string{}}
		p.decided = func(f *pb.Fact) { p.out = append(p.out, describeDecision(f)) }
		return p.play
	})
}

type player struct {
	*node
	t        *testing.T
	started  bool
	verdicts map[string]string
	out      []string
}

func (p *player) play(s scenario.Step) []string {
	p.out = nil
	if !p.started && s.Verb != "cold-start" {
		p.start()
	}
	p.started = true
	woke := func() {
		from := slices.IndexFunc(p.out, func(line string) bool { return !strings.HasPrefix(line, "at ") })
		if from < 0 {
			from = len(p.out)
		}
		p.report()
		for i := from; i < len(p.out); i++ {
			p.out[i] = fmt.Sprintf("at %v: %s", p.elapsed.Round(time.Millisecond), p.out[i])
		}
	}
	p.passTo(s.At, woke)
	p.do(s.Verb, s.Args)
	p.passTo(s.At, func() {})
	p.report()
	return p.out
}

func (p *player) do(verb string, args []string) {
	switch verb {
	case "wait", "cold-start":
	case "occur", "recover", "notice":
		p.fault(verb, args)
	case "rules":
		p.rules(args)
	case "autofill-window":
		p.policy.Rules.AutofillReleaseSeconds = p.seconds(args[0])
		p.loadPolicy()
	case "duo":
		p.policy.DuoFailsTogether, p.inventory.Product = true, pb.Product_PRODUCT_300I_DUO // of the same model, so the chips stay
		p.loadPolicy()
		p.list()
	case "release", "isolate", "forget":
		p.command(verb, args)
	case "hub":
		p.hub(args)
	case "parts", "part", "adopt-part", "hub-of-parts":
		p.parts(verb, args)
	case "waiting":
		p.showWaiting()
	case "adopt":
		p.adopt(args)
	case "pods-hold":
		usage := &pb.Usage{}
		for _, chip := range args {
			usage.Holders = append(usage.Holders, &pb.Holder{Chip: p.number(chip)})
		}
		p.apply(&pb.Fact{Body: &pb.Fact_Usage{Usage: usage}})
	case "pods":
		p.pods(args)
	case "maintain":
		p.maintain(args)
	case "maintenance":
		p.showMaintenance()
	case "relapses":
		p.showRelapses(args[0])
	case "lose-disk":
		p.loseDisk(args)
	case "wipe":
		p.wipe(args)
	case "reset-starts":
		info := &pb.Reset{Id: "reset"}
		for _, chip := range args {
			info.Group = append(info.Group, &pb.Chip{Id: p.number(chip)})
		}
		p.apply(&pb.Fact{Body: &pb.Fact_ResetStarted{ResetStarted: &pb.ResetStarted{Info: info}}})
	case "reset-ends":
		p.apply(&pb.Fact{Body: &pb.Fact_ResetFinished{ResetFinished: &pb.ResetFinished{Info: &pb.Reset{Id: "reset"}}}})
	default:
		p.disturb(verb, args)
	}
}

// disturb carries out the verbs that act on the node rather than on a chip's faults.
func (p *player) disturb(verb string, args []string) {
	switch verb {
	case "driver-lists":
		all := newNode(4).inventory.Chips
		p.inventory.Chips = slices.DeleteFunc(all, func(c *pb.Chip) bool { return !slices.Contains(args, fmt.Sprint(c.Id)) })
		p.list()
	case "product":
		p.replace(pb.Product(pb.Product_value["PRODUCT_"+args[0]]), args[1], int(p.number(args[2])))
		clear(p.verdicts)
	case "set-aside":
		for _, aside := range p.core.State().GetSetAside() {
			p.out = append(p.out, fmt.Sprintf("%s of %s: %s", aside.GetChipName(), aside.GetProduct(), describeReason(aside.GetReasons()[0])))
		}
	case "blind":
		blindness := &pb.Blindness{}
		for _, chip := range args {
			blindness.Chips = append(blindness.Chips, &pb.Blindness_Chip{Chip: p.number(chip), Cause: "it hangs"})
		}
		p.apply(&pb.Fact{Body: &pb.Fact_Blindness{Blindness: blindness}})
	case "detector-down":
		p.deaf = true
	case "detector-reads":
		p.deaf = false
		if slices.Contains(args, "major") {
			p.severity = pb.Severity_SEVERITY_MAJOR
		}
		p.readAll()
	case "journal-loses":
		p.active[npu.ChipID(p.number(args[1]))][p.code(args[2])] = true
		if args[0] == "recover" {
			delete(p.active[npu.ChipID(p.number(args[1]))], p.code(args[2]))
		}
	case "detector-restarts":
		p.unasked = true
		p.readAll()
		p.unasked = false
	case "restart":
		p.restart()
	case "reboot":
		p.now = stamp.Stamp{Boot: fmt.Sprint("boot at ", p.elapsed), Wall: p.now.Wall}
		if len(args) > 0 {
			step, err := time.ParseDuration(args[0])
			p.check(err)
			p.now.Wall = p.now.Wall.Add(step)
		}
		p.restart()
		p.readAll()
	case "wall-steps":
		d, err := time.ParseDuration(args[0])
		p.check(err)
		p.now.Wall = p.now.Wall.Add(d)
		p.apply(&pb.Fact{Body: &pb.Fact_Checkpoint{Checkpoint: &pb.Checkpoint{}}}) // as the service does
	case "chips":
		for _, v := range p.core.Health().GetChips() {
			p.out = append(p.out, v.GetChip().GetName()+": "+describeVerdict(v))
		}
	case "show":
		p.show(args[0])
	case "life":
		p.out = append(p.out, describeLife(p.core.Health().GetChips()[p.number(args[0])].GetLife())...)
	case "outlook":
		v := p.core.Health().GetChips()[p.number(args[0])]
		for _, r := range v.GetReasons() {
			p.out = append(p.out, describeReason(r)+": "+describeOutlook(r.GetOutlook()))
		}
		p.out = append(p.out, "the chip: "+describeOutlook(v.GetOutlook()))
	case "restart-from-format-1":
		p.core = core.Restore(format1(p.core.State()))
	default:
		if !p.playCheck(verb, args) {
			p.t.Fatalf("unknown verb %q", verb)
		}
	}
}

// fault reads "CHIP CODE [major] [unseen] [xN]".
func (p *player) fault(verb string, args []string) {
	e := &pb.FaultEvent{
		Chip: p.number(args[0]), Code: uint64(p.code(args[1])), Severity: pb.Severity_SEVERITY_MINOR,
		Assertion: pb.Assertion(pb.Assertion_value["ASSERTION_"+strings.ToUpper(verb)]),
	}
	for _, word := range args[2:] {
		switch word {
		case "major":
			e.Severity = pb.Severity_SEVERITY_MAJOR
		case "unseen":
			e.Source = pb.FaultSource_FAULT_SOURCE_CATCH_UP
		default:
			e.Repeats = p.number(strings.TrimPrefix(word, "x")) - 1
		}
	}
	p.event(e)
}

// rules reads "CODE [frequency TIMES in WINDOW LEVEL release WINDOW] [duration TIMEOUT LEVEL recover TIMEOUT]".
func (p *player) rules(args []string) {
	var f *pb.FrequencyRule
	var d *pb.DurationRule
	if i := slices.Index(args, "frequency"); i > 0 {
		f = &pb.FrequencyRule{Times: p.number(args[i+1]), WindowSeconds: p.seconds(args[i+3]), Level: p.level(args[i+4]), ReleaseSeconds: p.seconds(args[i+6])}
		p.relapseFields(f, args)
	}
	if i := slices.Index(args, "duration"); i > 0 {
		d = &pb.DurationRule{FaultTimeoutSeconds: p.seconds(args[i+1]), Level: p.level(args[i+2]), RecoverTimeoutSeconds: p.seconds(args[i+4])}
	}
	p.setRules(p.code(args[0]), f, d)
}

// command reads "CHIP [all-levels] [stale] [CODE]".
func (p *player) command(verb string, args []string) {
	cmd := &pb.Command{Who: "on-call", Action: &pb.Command_Isolate_{Isolate: &pb.Command_Isolate{Chip: p.number(args[0])}}}
	if verb == "forget" {
		cmd.Action = &pb.Command_Forget_{Forget: &pb.Command_Forget{Chip: p.number(args[0])}}
	}
	if verb == "release" {
		order := &pb.Command_Release{Chip: p.number(args[0])}
		for _, word := range args[1:] {
			switch word {
			case "all-levels":
				order.AllLevels = true
			case "stale":
				order.IsolationId = "an earlier one"
			default:
				order.Code = uint64(p.code(word))
			}
		}
		cmd.Action = &pb.Command_Release_{Release: order}
	}
	p.apply(&pb.Fact{Body: &pb.Fact_Command{Command: cmd}})
	results := p.core.State().GetCommands()
	if refusal := results[len(results)-1].GetRefusal(); refusal != "" {
		p.out = append(p.out, "refused: "+refusal)
	}
}

// adopt reads "nothing", or "CHIP listed|unlisted [CODE KIND LEVEL]...".
func (p *player) adopt(args []string) {
	a := &pb.Adoption{}
	if args[0] != "nothing" {
		c := &pb.Adoption_Chip{Chip: p.number(args[0]), Name: "Ascend910-" + args[0], Listed: args[1] == "listed"}
		for parts := range slices.Chunk(args[2:], 3) {
			c.Reasons = append(c.Reasons, &pb.Reason{
				Code: uint64(p.code(parts[0])), Level: p.level(parts[2]), UpgradeTimeMs: startMs - time.Hour.Milliseconds(),
				Kind: pb.ReasonKind(pb.ReasonKind_value["REASON_KIND_"+strings.ToUpper(parts[1])]),
			})
		}
		a.Chips = append(a.Chips, c)
	}
	p.apply(&pb.Fact{Body: &pb.Fact_Adoption{Adoption: a}})
}

func (p *player) show(chip string) {
	v := p.core.Health().GetChips()[p.number(chip)]
	for _, progress := range v.GetProgress() {
		p.out = append(p.out, fmt.Sprintf("%s counts %s", npu.Code(progress.GetCode()), times(progress.GetOccurrencesMs())))
	}
	for _, f := range v.GetEnded() {
		p.out = append(p.out, fmt.Sprintf("%s (%s) lasted from %s to %s", f.GetSpelling(), f.GetLevel().Label(), at(f.GetSinceMs()), at(f.GetEndedMs())))
	}
	for _, r := range v.GetReasons() {
		if r.GetReleaseDueMs() != 0 {
			p.out = append(p.out, fmt.Sprintf("%s is due for release %s", describeReason(r), at(r.GetReleaseDueMs())))
		}
	}
	p.out = append(p.out, fmt.Sprintf("isolation %q, %d releases on record", v.GetIsolationId(), len(v.GetReleases())))
}

func (p *player) report() {
	if waits := strings.Join(p.core.WaitingFor(), " and "); waits != p.verdicts[""] {
		p.verdicts[""] = waits
		if waits != "" {
			p.out = append(p.out, "no verdict: waiting for "+waits)
		}
	}
	for _, v := range p.core.Health().GetChips() {
		name, now := v.GetChip().GetName(), describeVerdict(v)
		if was, known := p.verdicts[name]; now != was && (known || now != "healthy") {
			p.out = append(p.out, name+" is "+now)
		}
		p.verdicts[name] = now
	}
}

func describeVerdict(v *pb.ChipHealth) string {
	parts := []string{map[bool]string{false: "healthy", true: "UNHEALTHY"}[v.GetUnhealthy()]}
	if v.GetLevel() != 0 {
		parts[0] += " at " + v.GetLevel().Label()
	}
	if v.GetNetworkLevel() != 0 {
		parts = append(parts, map[bool]string{false: "network healthy at ", true: "network UNHEALTHY at "}[v.GetNetworkUnhealthy()]+v.GetNetworkLevel().Label())
	}
	for _, flag := range []struct {
		set  bool
		word string
	}{{v.GetIsolationId() != "", "listed"}, {v.GetAbsent(), "absent"}, {v.GetBlind() != "", "blind"}} {
		if flag.set {
			parts = append(parts, flag.word)
		}
	}
	for _, r := range v.GetReasons() {
		parts = append(parts, describeReason(r)+" "+at(r.GetUpgradeTimeMs()))
	}
	if k := v.GetCheck(); k != nil {
		parts = append(parts, describeCheck(k))
	}
	return strings.Join(parts, ", ")
}

func describeReason(r *pb.Reason) string {
	return strings.TrimSpace(r.GetSpelling() + " " + strings.ToLower(strings.TrimPrefix(r.GetKind().String(), "REASON_KIND_")))
}

func describeDecision(f *pb.Fact) string {
	if h := f.GetHeldBack(); h != nil {
		return h.GetChipName() + ": " + words.Lang{}.HeldBack(h)
	}
	if c := f.GetPartChanged(); c != nil {
		return c.GetChipName() + ": " + words.Lang{}.PartChanged(c)
	}
	if news := f.GetPartNews(); news != nil {
		return news.GetChipName() + ": " + words.Lang{}.PartNews(news)
	}
	if c := f.GetCheckChanged(); c != nil {
		return c.GetChipName() + " " + words.Lang{}.CheckChanged(c)
	}
	if b := f.GetBurst(); b != nil {
		return describeBurst(b)
	}
	if m := f.GetMaintenance(); m != nil {
		return words.Lang{}.Maintenance(m)
	}
	if r := f.GetReleased(); r.GetRelease().GetWithdrawn() {
		return fmt.Sprintf("withdrew %s from %s: %s", describeReason(r.GetRelease().GetReason()), r.GetChipName(), r.GetRelease().GetWhy())
	}
	if e := f.GetEscalated(); e != nil {
		line := fmt.Sprintf("escalated %s to %s: %s", e.GetChipName(), e.GetReason().GetLevel().Label(), describeReason(e.GetReason()))
		if ms := e.GetReason().GetOccurrencesMs(); len(ms) > 0 {
			line += " after " + times(ms)
		}
		return line
	}
	r := f.GetReleased()
	kind := strings.ToLower(strings.TrimPrefix(r.GetRelease().GetKind().String(), "RELEASE_KIND_"))
	return fmt.Sprintf("released %s from %s (%s)", r.GetChipName(), describeReason(r.GetRelease().GetReason()), kind)
}

func at(ms int64) string { return "@" + (time.Duration(ms-startMs) * time.Millisecond).String() }

func times(ms []int64) string {
	var parts []string
	for _, m := range ms {
		parts = append(parts, at(m))
	}
	return strings.Join(parts, " ")
}

func (p *player) check(err error) {
	if err != nil {
		p.t.Fatal(err)
	}
}

func (p *player) number(word string) uint32 {
	n, err := strconv.ParseUint(word, 10, 32)
	p.check(err)
	return uint32(n)
}

func (p *player) code(word string) npu.Code {
	code, err := npu.ParseCode(word)
	p.check(err)
	return code
}

func (p *player) level(word string) pb.Level {
	level, ok := pb.ParseLevel(word)
	if !ok {
		p.t.Fatalf("unknown level %q", word)
	}
	return level
}

func (p *player) seconds(word string) uint32 {
	d, err := time.ParseDuration(strings.Replace(word, "never", "0", 1))
	p.check(err)
	return uint32(d / time.Second)
}
