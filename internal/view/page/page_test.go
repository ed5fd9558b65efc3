package page

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/host/healthz"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/internal/view/nodelink"
	"github.com/npuguard/npuguard/internal/view/status"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

type site struct {
	*bustest.Node
	t       *testing.T
	handler http.Handler
}

func newSite(t *testing.T) site {
	n := bustest.New(t, "n")
	opts := n.Options()
	opts.Log = slog.New(slog.DiscardHandler) // the observer may outlive the test by a moment
	return site{n, t, Handler(nodelink.Observe(t.Context(), opts, nil), n.Dir, n.Clock.Clock, healthz.Handler(nil))}
}

// get hands the handler a request as from a browser on the node, but for the changes.
func (s site) get(path string, changes ...func(*http.Request)) *httptest.ResponseRecorder {
	r := httptest.NewRequest(http.MethodGet, "http://localhost:11251"+path, nil)
	r.RemoteAddr = "127.0.0.1:50000"
	for _, change := range changes {
		change(r)
	}
	answer := httptest.NewRecorder()
	s.handler.ServeHTTP(answer, r)
	return answer
}

func header(name, value string) func(*http.Request) {
	return func(r *http.Request) { r.Header.Set(name, value) }
}

// timeline waits for the bus, and returns the timeline and its version.
func (s site) timeline() (got timeline, version string) {
	s.t.Helper()
	var answer *httptest.ResponseRecorder
	bustest.Eventually(s.t, "the timeline", func() bool {
		answer = s.get("/ui/data/timeline")
		return answer.Code == http.StatusOK
	})
	bustest.Must(s.t, json.Unmarshal(answer.Body.Bytes(), &got))
	return got, answer.Header().Get("ETag")
}

func (s site) startReset(id string) {
	s.Publish(role.Resetter, &pb.Fact{Body: &pb.Fact_ResetStarted{ResetStarted: &pb.ResetStarted{Info: &pb.Reset{Id: id}}}})
}

func TestProbesGetOKAndBrowsersThePage(t *testing.T) {
	s := newSite(t)
	if answer := s.get("/", header("Accept", "*/*")); answer.Code != http.StatusOK || answer.Body.String() != "ok" {
		t.Errorf("a probe got %d %q", answer.Code, answer.Body)
	}
	for _, path := range []string{"/", "/ui"} {
		if to := s.get(path, header("Accept", "text/html,*/*")).Header().Get("Location"); to != "./ui/" {
			t.Errorf("a browser is sent from %s to %q", path, to)
		}
	}
	if answer := s.get("/ui/"); !strings.Contains(answer.Body.String(), "main.js") || answer.Header().Get("Content-Security-Policy") != securityPolicy {
		t.Errorf("the page is %v %q", answer.Header(), answer.Body)
	}
	if code := s.get("/ui/data/node", func(r *http.Request) { r.Method = http.MethodPost }).Code; code != http.StatusMethodNotAllowed {
		t.Errorf("a POST got %d", code)
	}
}

func (s site) credential(r role.Role) bus.Credential {
	cred, err := bus.ReadCredential(s.Dir.Credential(r))
	bustest.Must(s.t, err)
	return cred
}

func (s site) key(r role.Role) string { return NewKey(s.credential(r), s.Clock.Now().Wall) }

func bearing(key string) func(*http.Request) { return header("Authorization", "Bearer "+key) }

func TestHookOutputNeedsAKey(t *testing.T) {
	s := newSite(t)
	s.startReset("r")
	s.Publish(role.Hookrunner, &pb.Fact{Body: &pb.Fact_HookRan{HookRan: &pb.HookRan{ResetId: "r", Output: "private", Error: "private too"}}})
	s.timeline()
	if open := s.get("/ui/data/timeline").Body.String(); strings.Contains(open, "private") {
		t.Errorf("anyone can read %s", open)
	}
	old := NewKey(s.credential(role.Observer), s.Clock.Now().Wall.Add(-KeyLife-time.Second))
	for name, c := range map[string]struct {
		key   string
		shown bool
	}{
		"the observer's": {s.key(role.Observer), true},
		"the operator's": {s.key(role.Operator), true},
		"a plugin's":     {s.key(role.Plugin), false},
		"none":           {"", false},
		"an old one":     {old, false},
		"a longer life":  {"1" + old, false},
		"a huge one":     {strings.Repeat("9", 1<<16), false},
	} {
		answer := s.get("/ui/data/output/2", bearing(c.key))
		if shown := strings.Count(answer.Body.String(), "private") == 2; shown != c.shown || !shown && answer.Code != http.StatusUnauthorized {
			t.Errorf("%s: got %d %q", name, answer.Code, answer.Body)
		}
	}
}

func TestHookOutputIsOnlyForLoopback(t *testing.T) {
	s := newSite(t)
	s.startReset("r")
	s.Publish(role.Hookrunner, &pb.Fact{Body: &pb.Fact_HookRan{HookRan: &pb.HookRan{ResetId: "r", Hook: pb.Hook_HOOK_AFTER_RESET, Output: "private"}}})
	got, _ := s.timeline()
	if h := got.Resets[0].Hooks[0]; h.Output != "" || h.OutputAt != 2 || h.Awaited {
		t.Errorf("the timeline holds %+v", h)
	}

	host := func(name string) func(*http.Request) { return func(r *http.Request) { r.Host = name } }
	peer := func(address string) func(*http.Request) { return func(r *http.Request) { r.RemoteAddr = address } }
	for name, c := range map[string]struct {
		change func(*http.Request)
		shown  bool
	}{
		"the page itself":         {header("Sec-Fetch-Site", "same-origin"), true},
		"by address":              {host("127.0.0.1:8000"), true},
		"by IPv6 address":         {host("[::1]:8000"), true},
		"from IPv6":               {peer("[::1]:1"), true},
		"from mapped IPv4":        {peer("[::ffff:127.0.0.1]:1"), true},
		"from another host":       {peer("192.0.2.1:1"), false},
		"under another name":      {host("site.example:11251"), false},
		"under a similar name":    {host("localhost.site.example"), false},
		"under no name":           {host(""), false},
		"from another site":       {header("Sec-Fetch-Site", "cross-site"), false},
		"forwarded for loopback":  {header("X-Forwarded-For", "127.0.0.1"), false},
		"forwarded":               {header("Forwarded", "for=192.0.2.1"), false},
		"with a real IP":          {header("X-Real-IP", "192.0.2.1"), false},
		"via a proxy":             {header("Via", "1.1 proxy"), false},
		"by a proxy's old manner": {func(r *http.Request) { r.ProtoMinor = 0 }, false},
	} {
		answer := s.get("/ui/data/output/2", bearing(s.key(role.Observer)), c.change)
		if shown := strings.Contains(answer.Body.String(), "private"); shown != c.shown || !shown && answer.Code != http.StatusForbidden {
			t.Errorf("%s: got %d %q", name, answer.Code, answer.Body)
		}
	}
	for entry, want := range map[string]int{"1": 404, "3": 404, "0": 400, "-1": 400, "x": 400, strings.Repeat("9", 30): 400} {
		if code := s.get("/ui/data/output/"+entry, bearing(s.key(role.Observer))).Code; code != want {
			t.Errorf("entry %s: got %d, want %d", entry, code, want)
		}
	}
}

func TestFloodPushesOutNothingElse(t *testing.T) {
	s := newSite(t)
	s.Publish(role.Upgrader, &pb.Fact{Body: &pb.Fact_Escalated{Escalated: &pb.Escalated{Chip: 1, Reason: &pb.Reason{Why: strings.Repeat("é", 5000)}}}})
	events := []*pb.FaultEvent{{Chip: 2}}
	for code := range uint64(3 * maxFaults) {
		events = append(events, &pb.FaultEvent{Chip: 1, Code: code}, &pb.FaultEvent{Chip: uint32(code) + 3})
	}
	s.Publish(role.Detector, &pb.Fact{Body: &pb.Fact_Faults{Faults: &pb.FaultsObserved{Events: events}}})
	for i := range maxResets + 1 {
		s.startReset(fmt.Sprint(i))
	}
	got, _ := s.timeline()
	flooded := got.Lanes[1]
	if len(flooded.Faults) != maxFaults || flooded.Faults[maxFaults-1].Code != fmt.Sprintf("%X", 3*maxFaults-1) || !flooded.Cut {
		t.Errorf("the flooded chip has %d faults, and cut is %v", len(flooded.Faults), flooded.Cut)
	}
	if len(flooded.Decisions) != 1 || len(flooded.Decisions[0].Text) > maxText || len(got.Lanes[2].Faults) != 1 || got.Lanes[2].Cut {
		t.Errorf("the escalations are %+v, and the quiet chip has %+v", flooded.Decisions, got.Lanes[2])
	}
	if len(got.Lanes) != maxLanes || len(got.Resets) != maxResets || got.Resets[0].ID != "1" {
		t.Errorf("there are %d lanes and %d resets", len(got.Lanes), len(got.Resets))
	}
}

func TestTimelineSaysWhoseResetsItHasDropped(t *testing.T) {
	past := newTimeline(words.Lang{})
	for chip := range uint32(maxResets + 1) {
		info := &pb.Reset{Id: fmt.Sprint(chip), Chip: chip, Group: []*pb.Chip{{Id: chip}}}
		past.add(&pb.JournalEntry{Fact: &pb.Fact{Body: &pb.Fact_ResetStarted{ResetStarted: &pb.ResetStarted{Info: info}}}})
	}
	if len(past.Lanes) != 1 || past.Lanes[0] == nil || !past.Lanes[0].Cut {
		t.Errorf("with chip 0's reset dropped, the lanes are %v", past.Lanes)
	}
}

func TestTimelineKeepsTheNewestTriesAndNothingThatTheirPluginsSaid(t *testing.T) {
	past := newTimeline(words.Lang{})
	for chip := range uint32(maxTries + 1) {
		o := &pb.Occasion{Id: fmt.Sprint("try-", chip), Chip: chip}
		ended := func(end pb.CheckEnd) *pb.Fact {
			return &pb.Fact{Body: &pb.Fact_CheckChanged{CheckChanged: &pb.CheckChanged{Chip: chip, Result: &pb.CheckResult{End: end, Said: "secret"}}}}
		}
		for _, f := range []*pb.Fact{
			{Body: &pb.Fact_CheckStarted{CheckStarted: &pb.CheckStarted{Occasion: o}}},
			{Body: &pb.Fact_HookRan{HookRan: &pb.HookRan{Occasion: o, Hook: pb.Hook_HOOK_CHECK, Error: "secret", Output: "secret"}}},
			ended(pb.CheckEnd_CHECK_END_FAILED), ended(pb.CheckEnd_CHECK_END_OVERRIDDEN),
		} {
			f.Stamp = &pb.Stamp{WallNanos: 1e18}
			past.add(&pb.JournalEntry{Sequence: 7, Fact: f})
		}
	}
	body, err := json.Marshal(past)
	bustest.Must(t, err)
	first := past.Tries[0]
	if len(past.Tries) != maxTries || !past.Lanes[0].Cut || past.Lanes[1].Cut || len(past.Lanes[1].Notes) != 1 || strings.Contains(string(body), "secret") ||
		first.End.Value != pb.CheckEnd_CHECK_END_FAILED || len(first.Hooks) != 1 || first.Hooks[0].OutputAt != 7 {
		t.Errorf("the timeline is %s", body)
	}
}

func TestTimelineIsSentOnChangeAndBeginsAgainWithTheJournal(t *testing.T) {
	s := newSite(t)
	s.startReset("old")
	_, version := s.timeline()
	if answer := s.get("/ui/data/timeline", header("If-None-Match", version)); answer.Code != http.StatusNotModified {
		t.Errorf("an unchanged timeline got %d", answer.Code)
	}
	s.Publish(role.Resetter, &pb.Fact{Body: &pb.Fact_ResetFinished{ResetFinished: &pb.ResetFinished{
		Info: &pb.Reset{Id: "old"}, Steps: []*pb.ResetStep{{Name: "boot", StartedMs: 1000, DurationNanos: 2e9}},
	}}})
	boot := status.Step{Name: "boot", Started: stamp.Millis(1000), Finished: stamp.Millis(3000)}
	if got, next := s.timeline(); next == version || len(got.Resets) != 1 || got.Resets[0].Steps[0] != boot {
		t.Errorf("after the reset's end, version %s has %+v", next, got.Resets[0])
	}

	s.StopBus()
	for _, path := range []string{"node", "timeline", "output/1"} {
		if code := s.get("/ui/data/"+path, bearing(s.key(role.Observer))).Code; code != http.StatusServiceUnavailable {
			t.Errorf("without the bus, %s got %d", path, code)
		}
	}
	bustest.Must(t, os.RemoveAll(s.Dir.Service(role.Bus)))
	s.StartBus()
	for range 3 {
		s.startReset("new")
	}
	if got, _ := s.timeline(); len(got.Resets) != 1 || got.Resets[0].ID != "new" {
		t.Errorf("with a new journal there are %d resets, the first %+v", len(got.Resets), got.Resets[0])
	}
}

func TestLongJournalIsReadOverSeveralRequests(t *testing.T) {
	s, j := newSite(t), newJournal("n", words.Lang{})
	j.atOnce = 2
	for i := range 5 {
		s.startReset(fmt.Sprint(i))
	}
	for _, want := range []int{2, 4, 5, 5} {
		past, err := j.read(t.Context(), s.Conn(role.Observer))
		bustest.Must(t, err)
		var got timeline
		bustest.Must(t, json.Unmarshal(past.body, &got))
		if len(got.Resets) != want || got.Partial != (want < 5) {
			t.Fatalf("want %d resets, got %s", want, past.body)
		}
	}
}

func TestRequestsPastTheLimitAreRefused(t *testing.T) {
	entered, leave := make(chan struct{}, maxRequests+1), make(chan struct{})
	s := site{handler: limit(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		entered <- struct{}{}
		<-leave
	}))}
	var running sync.WaitGroup
	for range maxRequests {
		running.Go(func() { s.get("/") })
		<-entered
	}
	refused := s.get("/").Code
	close(leave)
	running.Wait()
	if later := s.get("/").Code; refused != http.StatusServiceUnavailable || later != http.StatusOK {
		t.Errorf("one too many got %d, and a later one %d", refused, later)
	}
}

func TestChipsStoryHoldsNothingThatAHookSaid(t *testing.T) {
	s := newSite(t)
	s.Publish(role.Hookrunner, &pb.Fact{Body: &pb.Fact_HookRan{HookRan: &pb.HookRan{ResetId: "r", Output: "private", Error: "private too"}}})
	s.Publish(role.Detector, &pb.Fact{Body: &pb.Fact_Faults{Faults: &pb.FaultsObserved{Events: []*pb.FaultEvent{{Chip: 1, Code: 0xAB, Stamp: s.Clock.Now().Proto()}}}}})
	s.timeline()
	if told := s.get("/ui/data/chips/1").Body.String(); !strings.Contains(told, "fault AB") || strings.Contains(told, "private") {
		t.Errorf("anyone can read %s", told)
	}
	for _, chip := range []string{"-1", "x", "256", strings.Repeat("9", 30)} {
		if code := s.get("/ui/data/chips/" + chip).Code; code != http.StatusBadRequest {
			t.Errorf("chip %s: got %d", chip, code)
		}
	}
}

func TestAResetsCauseIsShownUnlessItMayBeAHooksError(t *testing.T) {
	s := newSite(t)
	for cause, shown := range map[string]bool{"private": false, "private: error -8": false, "error -8": true, "the reset call failed: error -8": true} {
		now := s.Clock.Now().Wall.UnixMilli()
		end := &pb.ResetFinished{
			Info: &pb.Reset{Id: fmt.Sprint(len(cause)), Chip: uint32(len(cause)), StartedMs: now}, FinishedMs: now,
			Result: &pb.ResetResult{Outcome: pb.Outcome_OUTCOME_FAILED, Error: cause}, Steps: []*pb.ResetStep{{Name: "driver call", Error: "error -8"}},
		}
		s.Publish(role.Resetter, &pb.Fact{Body: &pb.Fact_ResetFinished{ResetFinished: end}})
		s.Save(role.Resetter, &pb.Snapshot{Body: &pb.Snapshot_Resetter{Resetter: &pb.ResetterState{Last: end}}})
		s.timeline()
		for _, path := range []string{"node", "timeline", fmt.Sprint("chips/", len(cause))} {
			if told := s.get("/ui/data/" + path).Body.String(); strings.Contains(told, cause) != shown || strings.Contains(told, "private") {
				t.Errorf("for the cause %q, %s has %s", cause, path, told)
			}
		}
	}
}

// slowSource says when it is read, and answers nobody.
type slowSource struct {
	source
	entered chan struct{}
}

func (slowSource) Node() string { return "n" }

func (s slowSource) Page(ctx context.Context, _ *pb.JournalRequest) (*pb.JournalResponse, error) {
	s.entered <- struct{}{}
	<-ctx.Done()
	return nil, ctx.Err()
}

func TestFewHistoriesAreReadAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow, mux := slowSource{entered: make(chan struct{}, maxRequests+1)}, http.NewServeMux()
		serveNodes(mux, "data/", nodes{
			find: func(*http.Request) (source, error) { return slow, nil }, refuse: func(w http.ResponseWriter, r *http.Request, _ error) { noBus(w, r) },
		})
		s := site{handler: mux}
		var running sync.WaitGroup
		for chip := range maxRequests {
			running.Go(func() { s.get(fmt.Sprint("/ui/data/chips/", chip)) })
		}
		synctest.Wait()
		if len(slow.entered) != storiesAtOnce {
			t.Errorf("%d histories are read at once", len(slow.entered))
		}
		gone, cancel := context.WithCancel(t.Context())
		cancel()
		if told := s.get("/ui/data/chips/1", func(r *http.Request) { *r = *r.WithContext(gone) }).Body.String(); !strings.Contains(told, "other readers") {
			t.Errorf("a reader who gets no turn is told %q", told)
		}
		running.Wait()
	})
}
