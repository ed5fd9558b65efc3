package answer_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/model/answer"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/view/explain"
	"github.com/npuguard/npuguard/internal/view/metrics"
	"github.com/npuguard/npuguard/internal/view/nodelink"
	"github.com/npuguard/npuguard/internal/view/page"
	"github.com/npuguard/npuguard/internal/view/status"
	"github.com/npuguard/npuguard/internal/view/term"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// views reads a real bus the way that the commands, the page and Prometheus do.
type views struct {
	*bustest.Node
	t       *testing.T
	handler http.Handler
	states  map[role.Role]status.ServiceState
	stop    map[role.Role]func()
}

func newViews(t *testing.T) *views {
	v := &views{Node: bustest.New(t, "n"), t: t, states: map[role.Role]status.ServiceState{}, stop: map[role.Role]func(){}}
	opts := v.Options()
	opts.Log = slog.New(slog.DiscardHandler) // the observer may outlive the test by a moment
	o := nodelink.Observe(t.Context(), opts, nil)
	_, err := o.Await(t.Context())
	bustest.Must(t, err)
	v.handler = page.Handler(o, v.Dir, opts.Clock, metrics.Handler(t.Context(), v.Name, o))
	for _, r := range role.Services() {
		if r != role.Bus {
			v.set(r, status.Ready)
		}
	}
	return v
}

// set makes a service answer, leave the bus, or stay on it and give no status.
func (v *views) set(r role.Role, state status.ServiceState) {
	if v.states[r] == state {
		return
	}
	if stop := v.stop[r]; stop != nil {
		stop()
		bustest.Eventually(v.t, fmt.Sprint(r, " to leave"), func() bool {
			_, err := v.Conn(role.Observer).Probe(v.t.Context(), r, 20*time.Millisecond) // one that it took as it left is never answered
			return errors.Is(err, bus.ErrUnreachable)
		})
	}
	if v.states[r], v.stop[r] = state, nil; state == status.Down {
		return
	}
	ctx, stop := context.WithCancel(v.t.Context())
	v.stop[r] = stop
	bustest.Must(v.t, bus.Status(r).Serve(ctx, v.Conn(r), func(context.Context, *pb.StatusRequest) (*pb.StatusResponse, error) {
		if state == status.Frozen {
			return nil, errors.New("stuck")
		}
		return &pb.StatusResponse{}, nil
	}))
}

func (v *views) status() *status.Node {
	n, err := nodelink.Local{Conn: v.Conn(role.Observer), Clock: v.Options().Clock, Patience: bustest.Patience}.Status(v.t.Context())
	bustest.Must(v.t, err)
	return n
}

func (v *views) get(path string) string {
	reply := httptest.NewRecorder()
	v.handler.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, path, nil))
	return reply.Body.String()
}

func (v *views) catchUp(w *world) {
	bustest.Must(v.t, v.Clock.Advance(w.now.Sub(v.Clock.Now())))
}

func printed(write func(*term.Printer)) string {
	var out strings.Builder
	write(term.NewPrinter(&out))
	return out.String()
}

func why(n *status.Node, id npu.ChipID) string {
	return printed(func(p *term.Printer) { explain.Why(p, n, n.Chip(id)) })
}

func find(text, pattern string, args ...any) string {
	if m := regexp.MustCompile("(?m)" + fmt.Sprintf(pattern, args...)).FindStringSubmatch(text); m != nil {
		return m[1]
	}
	return ""
}

// compare holds `why`, `status` and the metrics to what the page is sent, and returns that.
func (v *views) compare(t *rapid.T) []status.Chip {
	var sent struct{ Node status.Node }
	if body := v.get(page.Path + "data/node"); json.Unmarshal([]byte(body), &sent) != nil || len(sent.Node.Chips) != chipCount {
		t.Fatalf("the page is sent %s", body)
	}
	n, scrape := v.status(), v.get("/metrics")
	table := printed(func(p *term.Printer) { explain.Status(p, n) })
	stale := slices.ContainsFunc([]role.Role{role.Detector, role.Upgrader}, func(r role.Role) bool { return v.states[r] != status.Ready })
	sentence := func(a answer.Answer) string {
		return a.Sentence(words.Lang{}, func(at time.Time) string { return term.When(at, n.Time) })
	}
	for _, c := range sent.Node.Chips {
		a, told := c.Answer, why(n, c.ID)
		check := func(holds bool, what string) {
			if !holds {
				t.Fatalf("%s: %s has %+v\n%s\n%s", what, c.Name, a, told, table)
			}
		}
		timed := !a.Returns.IsZero()
		check(!timed || a.Out && !stale && c.Blind == "" && !a.Returns.Before(n.Time), "a time that cannot be known, or has passed")
		check(a.Out == (timed != (a.Wait != "")), "a chip that is out needs a time or what it waits for, and no other has either")
		check(a.Out == (c.Unhealthy || c.Withheld != nil || c.State == status.Resetting || c.Level.Value == pb.Level_LEVEL_PRE_SEPARATE_NPU), "out, or not, against the verdict")
		check(a.Out || (a.Cause == answer.Unknown) == (stale || c.Blind != ""), "good news must be known")
		check(a.Code == "" || strings.Contains(a.Text, a.Code), "the words name another code")

		if a.Cause == answer.None {
			check(strings.HasPrefix(told, c.Name+" is healthy.") && find(told, `^Why +(.*)`) == "", "why finds fault")
		} else {
			check(!strings.HasPrefix(told, c.Name+" is healthy.") && find(told, `^Why +(.*)`) == sentence(a), "why differs")
			var alike []npu.ChipID
			for _, other := range sent.Node.Chips {
				if sentence(other.Answer) == sentence(a) {
					alike = append(alike, other.ID)
				}
			}
			check(strings.Contains(table, " "+words.Chips(slices.Sorted(slices.Values(alike)))+": "+sentence(a)+"\n"), "status differs")
		}
		soon := ""
		if timed {
			soon = words.Relative(a.Returns, n.Time)
		}
		check(find(table, `^%s .*  (in \d[^/]*?|just now) +\S+$`, c.Name) == soon, "the table has another time")
		check(find(told, `it is released (in .*|just now) if`) == soon || c.Next.At.IsZero() || a.Cause == answer.Card, "the advice has another time")
		check(!a.Out || slices.Contains([]string{"", soon}, find(told, `^Release .*\((.*)\)`)), "a reason's time passes for the chip's")

		x := c.Next
		step := x.Brief(words.Lang{}, func(at time.Time) string { return term.When(at, n.Time) })
		check(!a.Out || x.Step != "" && x.By != "" && x.Text != "", "a chip that is out needs a step and an owner")
		check(a.Cause != answer.None || x.Step == "", "a healthy chip has a step")
		check(x.At.IsZero() || x.At.After(n.Time) && x.By == answer.ByNpuguard && !stale && v.states[role.Resetter] == status.Ready, "a step's time that cannot be known")
		check(!timed || x.By == answer.ByNpuguard, "a chip that is promised back has a person's step")
		check(x.Step != answer.StepRelease || x.At.IsZero() || x.At.Equal(a.Returns), "the release has another time than the return")
		check(x.CallsPerson == (c.Repair != nil) && (!x.CallsPerson || x.By == answer.ByPerson && x.For == ""), "the call for a person differs from the step")
		check(find(told, `^Next +(.*)`) == step, "why has another step")
		check(step == "" || strings.Contains(table, ": "+step+"\n"), "status has another step")
		check(x.Step == "" || !x.At.IsZero() || strings.Contains(told, x.Text[1:]), "the advice has another step")
		check(find(scrape, `^npuguard_chip_needs_repair\{chip="%s".* (1)$`, c.Name) != "" == x.CallsPerson, "the metric calls for another chip")

		check(find(scrape, `^npuguard_chip_cause\{cause="(.*)",chip="%s"`, c.Name) == string(a.Cause), "the metric has another cause")
		seconds, _ := strconv.ParseFloat(find(scrape, `^npuguard_chip_return_timestamp_seconds\{chip="%s".* (.*)`, c.Name), 64)
		check(stamp.Millis(int64(seconds*1000+0.5)).Equal(a.Returns), "the metric has another time")
		check(a.Cause != answer.Unknown || find(scrape, `^npuguard_chip_healthy\{chip="%s".* (.*)`, c.Name) == "", "the metric knows more")
	}
	for _, p := range sent.Node.Resets.Pauses {
		if !strings.Contains(table, p.By(words.Lang{})) || !strings.Contains(table, p.Command+"\n") {
			t.Fatalf("status lacks %+v:\n%s", p, table)
		}
	}
	return sent.Node.Chips
}
