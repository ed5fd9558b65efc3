package upgrader_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func TestWordsFollowTheFile(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	observer, path := n.Conn(role.Observer), filepath.Join(n.configDir, "kg-config.json")
	var g *pb.Glossary
	await := func(what string, holds func() bool) {
		t.Helper()
		bustest.Eventually(t, what, func() bool {
			s, err := observer.Snapshot(t.Context(), role.Upgrader)
			g = s.GetUpgrader().GetGlossary()
			return err == nil && holds()
		})
	}
	awaitTitle := func(code npu.Code, want string) {
		t.Helper()
		await(code.String()+" to mean "+want, func() bool { return (words.Lang{}).Title(g, code, "") == want })
	}
	see := func(text string, codes ...uint64) {
		seen := &pb.FaultsObserved{}
		for _, code := range codes {
			seen.Events = append(seen.Events, &pb.FaultEvent{Code: code, Assertion: pb.Assertion_ASSERTION_NOTICE, Stamp: n.Clock.Now().Proto(), Text: text})
		}
		n.Publish(role.Detector, &pb.Fact{Body: &pb.Fact_Faults{Faults: seen}})
	}
	stop := n.Run(n.run)
	n.AwaitReady(role.Upgrader)
	n.notice()
	n.AwaitFacts("upgrade.escalated", 1)
	if await("a snapshot", func() bool { return true }); g != nil {
		t.Errorf("with no words there is %v", g)
	}

	see("the driver's", 0x1, 0x2)
	awaitTitle(0x1, "the driver's")
	bustest.Must(t, os.WriteFile(path, []byte(`{"knowledge-repository": {"0x1": {"attribute": {"cause_en": "one"}}, "0x3": {"attribute": {"cause_en": "three"}},
		"0x80E18005": {"attribute": {"cause_en": "too warm", "suggestion_en": ["Open a window.", "Wait."], "cause_zh": "过热", "suggestion_zh": ["开窗。"]}}}}`), 0o644))
	awaitTitle(0x1, "one")
	if last := g.GetEntries()[len(g.GetEntries())-1]; len(g.GetEntries()) != 3 || last.GetTitle() != "too warm" || last.GetAdvice() != "Open a window.\nWait." {
		t.Errorf("want only the codes that were seen, and advice for the one that stands: %v", g)
	}

	if zh := (words.Lang{Tag: "zh"}); zh.Title(g, 0x80E18005, "") != "过热" || zh.Advice(g, 0x80E18005) != "开窗。" || zh.Title(g, 0x1, "") != "one" {
		t.Errorf("want the Chinese where the file has it, and else the English: %v", g)
	}

	bustest.Must(t, os.WriteFile(path, []byte("{\n  nonsense"), 0o644))
	await("the problem", func() bool { return len(g.GetProblems()) == 1 && g.GetProblems()[0].GetLine() == 2 })
	stop()
	n.Run(n.run)
	n.AwaitReady(role.Upgrader)
	see("the driver's", 0x3)
	awaitTitle(0x3, "three")

	var storm []uint64
	for i := range uint64(200) {
		storm = append(storm, 0x1000+i)
	}
	see(strings.Repeat("x", 256), storm...)
	await("the storm", func() bool { return (words.Lang{}).Title(g, 0x1000+199, "") != "" })
	if proto.Size(g) > 16<<10 || (words.Lang{}).Title(g, 0x80E18005, "") != "too warm" {
		t.Errorf("a storm leaves %d bytes: %v", proto.Size(g), g)
	}

	bustest.Must(t, os.Remove(path))
	await("the file's words to go", func() bool {
		return g.GetCodes() == 0 && len(g.GetProblems()) == 0 && (words.Lang{}).Title(g, 0x80E18005, "") == ""
	})
	if inputs := fmt.Sprint(n.Facts("input.*")); len(n.Facts("input.policy")) != 1 || strings.Contains(inputs, "glossary") {
		t.Errorf("the words changed what a replay reads: %s", inputs)
	}
}
