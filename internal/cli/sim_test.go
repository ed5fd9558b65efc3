package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/npuguard/npuguard/internal/driver/call"
	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/model/npu"
)

// simShell runs "npuguard sim" on one state directory.
type simShell struct {
	t   *testing.T
	dir string
}

func (s simShell) execute(ctx context.Context, out io.Writer, line string) error {
	root := newRoot()
	root.SetOut(out)
	root.SetArgs(append(strings.Fields("sim "+line), "--state-dir", s.dir))
	return root.ExecuteContext(ctx)
}

func (s simShell) run(lines ...string) string {
	s.t.Helper()
	var out strings.Builder
	for _, line := range lines {
		if err := s.execute(s.t.Context(), &out, line); err != nil {
			s.t.Fatalf("%s: %v", line, err)
		}
	}
	return out.String()
}

func serveSim(t *testing.T, flags string) simShell {
	t.Helper()
	s := simShell{t, t.TempDir()}
	r, w := io.Pipe()
	go func() { w.CloseWithError(s.execute(t.Context(), w, "serve "+flags)) }()
	if _, err := bufio.NewReader(r).ReadString('\n'); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if _, err := io.ReadAll(r); err != nil {
			t.Error(err)
		}
	})
	return s
}

func TestSimListShowsWhatWasDone(t *testing.T) {
	s := serveSim(t, "--hardware 310p --sparse")
	have := s.run(
		"raise 0 80e18005", "raise Ascend310P-0 0x80C98009", "raise 1 80E18005", "clear 1 80E18005", "notice 1 80E18005 --count 5",
		"use 2 41 42", "use 1 43", "use 1", "lose 3 --how vanished", "lose 1", "restore 1", "list")
	want := `CHIP  LOGIC  CARD  DEVICE  STATE           FAULTS             PROCESSES
0     3      2     0       up              80E18005,80C98009  -
1     2      5     0       up              -                  -
2     1      8     0       up              -                  41,42
3     0      11    0       lost: vanished  -                  -
`
	if diff := cmp.Diff(want, have); diff != "" {
		t.Error(diff)
	}

	var state simulator.State
	listing := s.run("break crash", "mend", "break hang 1 2 --call health --times 3", "resets boot-sticks", "driver --absent", "list --json")
	if err := json.Unmarshal([]byte(listing), &state); err != nil {
		t.Fatal(err)
	}
	troubles := []simulator.Trouble{{Effect: simulator.Hang, Func: call.Health, Chips: []npu.ChipID{1, 2}, Times: 3}}
	if !cmp.Equal(state.Troubles, troubles) || state.Outcome != simulator.BootSticks || !state.Driver.Absent {
		t.Errorf("the state is %s", listing)
	}
}

func TestSimOpensSplitsAndAddresses(t *testing.T) {
	have := serveSim(t, "").run("open 0 41", "split 1 2", "address 2 192.0.2.99", "list")
	if !strings.Contains(have, " 41\n") || !strings.Contains(have, "split in 2") {
		t.Errorf("the list is\n%s", have)
	}
}

func TestSimMakesUsesAndDestroysVNPUs(t *testing.T) {
	have := serveSim(t, "--hardware 310p --vnpus 0-1=vir02,vir04").run("vnpu create 1 vir01", "vnpu destroy 0 100", "vnpu use 1 118 41 --container", "list")
	if want := "101 0 vir04 2 - - 116 1 vir02 0 - - 117 1 vir04 2 - - 118 1 vir01 1 yes 41"; !strings.HasSuffix(strings.Join(strings.Fields(have), " "), "PROCESSES "+want) {
		t.Errorf("the list is\n%s", have)
	}
}

func TestSimSwapsMovesAndWears(t *testing.T) {
	s := serveSim(t, "")
	chips := func(lines ...string) []simulator.Chip {
		var state simulator.State
		if err := json.Unmarshal([]byte(s.run(append(lines, "list --json")...)), &state); err != nil {
			t.Fatal(err)
		}
		return state.Chips
	}
	before, after := chips(), chips("wear 1 20", "raise 1 80E18005 --text parity", "move 1 Ascend910-2", "swap 3")
	if after[2].DieID != before[1].DieID || after[2].RetiredPages != 20 || len(after[2].Codes) != 1 || after[3].Serial == before[3].Serial {
		t.Errorf("%+v became %+v", before, after)
	}
}

func TestSimRaisesAndClearsSwitchFaults(t *testing.T) {
	s := serveSim(t, "--hardware a3")
	_, have, _ := strings.Cut(s.run(
		"switch raise [0x08520003,na,npu,na] --switch-chip 2 --peer-id 3", "switch raise 0x00f103b0,155907,na,na --switch-chip 6",
		"switch raise [0x08520003,na,L2,na] --port 24-26,30", "switch clear [0x08520003,na,L2,na] --port 25-29",
		"switch raise [0x08520003,na,cpu,na] --port 1,2", "switch clear [0x08520003,na,cpu,na]", "list"), "\n\n")
	want := `SWITCH CHIP  PORT  PEER ID  FAULT
2            3     3        [0x08520003,na,npu,na]
6            all   0        [0x00f103b0,155907,na,na]
0            24    0        [0x08520003,na,L2,na]
0            30    0        [0x08520003,na,L2,na]
`
	if diff := cmp.Diff(want, have); diff != "" {
		t.Error(diff)
	}
	for line, want := range map[string]string{
		"raise":          `write "npuguard sim switch raise CODE"`,
		"raise 80E18005": "is not a switch fault's code",
		"raise [0x08520003,na,npu,na] --switch-chip 7": "0 to 6",
		"raise [0x08520003,na,npu,na] --port 40-48":    "from 0 to 47",
		"raise [0x08520003,na,npu,na] --port 24":       "[0x08520003,na,L2,na] is active there",
	} {
		if err := s.execute(t.Context(), io.Discard, "switch "+line); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v", line, err)
		}
	}
	if err := serveSim(t, "").execute(t.Context(), io.Discard, "switch raise [0x08520003,na,npu,na]"); err == nil || !strings.Contains(err.Error(), "no switch chips") {
		t.Errorf("an A2 gave %v", err)
	}
}

func TestSimSaysWhatIsWrong(t *testing.T) {
	s := serveSim(t, "")
	for line, want := range map[string]string{
		"raise 3":              `write "npuguard sim raise CHIP CODE"`,
		"raise three 80E18005": "is not a chip",
		"raise 8 80E18005":     "has 0 to 7",
		"raise 6-8 80E18005":   "has 0 to 7",
		"lose 3-1":             "backwards",
		"raise 3 oops":         "is not a fault code",
		"use 3 x":              "is not a process id",
		"resets well":          "not one of [cures",
		"swap 8":               "has 0 to 7",
		"move 1":               `write "npuguard sim move A B"`,
		"move 1 1":             "on one card",
		"move 1 9":             "has 0 to 7",
		"move 0-1 2":           "name one",
		"wear 1 many":          "is not a number",
		"wear 1 5000":          "0 to 4096 pages",
		"driver --identity x":  "not one of [legible",
		"serve":                "already running",
		"serve --boot-time 0":  "above 0",
		"rise":                 "unknown command",
	} {
		if err := s.execute(t.Context(), io.Discard, line); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", line, err, want)
		}
	}
	if have := s.run("raise 0-1,4 5 80C98009", "list"); strings.Count(have, "80C98009") != 4 || strings.Contains(have, "80E18005") {
		t.Errorf("the list is\n%s", have)
	}
	if err := (simShell{t, t.TempDir()}).execute(t.Context(), io.Discard, "list"); err == nil || !strings.Contains(err.Error(), "npuguard sim serve") {
		t.Errorf("with no simulator, list gave %v", err)
	}
}
