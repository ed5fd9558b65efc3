package hookrunner_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/model/occasion"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// The hookrunner is stopped again and again, wherever it happens to be, while resets go by.
func TestRestartsAtAnyMomentLeaveOneRecordEach(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.script("p", "")
	r.script("q", "")
	r.list("p "+allHooks, "q "+allHooks)
	r.start()
	random, conn := rand.New(rand.NewPCG(1, 2)), r.Conn(role.Resetter)
	restart := func() {
		time.Sleep(time.Duration(random.IntN(12_000)) * time.Microsecond)
		r.stop()
		r.start()
	}
	var want []string
	var info *pb.Reset
	for i := range 8 {
		info = r.begin(fmt.Sprint("r", i))
		for _, h := range []pb.Hook{pre, custom} {
			r.ask(info, h, failed("x"), time.Hour)
			restart()
			bustest.Eventually(t, "an answer", func() bool {
				ctx, cancel := context.WithTimeout(t.Context(), time.Second)
				defer cancel()
				_, err := bus.RunHooks.Ask(ctx, conn, &pb.RunHooksRequest{Info: info, Hook: h, Deadline: r.Clock.Now().Add(time.Hour).Proto()})
				return err == nil
			})
		}
		r.finish(info, succeeded())
		restart()
		for _, h := range []string{"PreReset", "CustomReset", "AfterReset"} {
			want = append(want, info.GetId()+" "+h+" p", info.GetId()+" "+h+" q")
		}
	}
	r.settle(info)

	var got []string
	runs := r.runs()
	for _, h := range r.records() {
		name := fmt.Sprint(h.GetResetId(), " ", occasion.HookName(h.GetHook()), " ", h.GetPlugin())
		got = append(got, name)
		if h.GetOutcome() != pb.HookOutcome_HOOK_OUTCOME_INTERRUPTED && !slices.Contains(runs, name) {
			t.Errorf("%s is recorded as %s, and never ran", name, h.GetOutcome())
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("the records are %q", got)
	}
	runs = slices.CompactFunc(runs, func(a, b string) bool { return a == b && strings.Contains(a, "AfterReset") })
	if inOrder := slices.DeleteFunc(want, func(name string) bool { return !slices.Contains(runs, name) }); !slices.Equal(runs, inOrder) {
		t.Errorf("plugins ran twice or out of order: %q", runs)
	}
}
