package simlib_test

import (
	"bufio"
	"context"
	"errors"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/npuguard/npuguard/internal/driver/simulator"
	"github.com/npuguard/npuguard/internal/host/statedir"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/testkit/simlib"
	"github.com/npuguard/npuguard/internal/testkit/simtest"
)

func TestCallsThatOnlyOtherProgramsMake(t *testing.T) {
	client := filepath.Join(t.TempDir(), "client")
	if out, err := exec.Command("cc", "-Wall", "-Werror", "-o", client, "testdata/client.c", simlib.Build(t, simlib.Current)).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for hardware, want := range map[simulator.Hardware]string{
		simulator.Duo:       "at 11/1; logic 6; type 0; -8255; Atlas 300I Duo; -8255; -8255; ",
		simulator.Ascend910: "at 23/0; logic 6; type 0; -8255; -8255; mode 1; -8255; ",
		simulator.A3:        "at 23/1; logic 14; type 0; mainboard 18; -8255; -8255; -8255; ",
		simulator.A5:        "-8255; logic 6; type 0; mainboard 3; -8255; -8255; 1 active 80E18005/2; ",
	} {
		t.Run(string(hardware), func(t *testing.T) {
			node := simtest.Start(t, statedir.Dir(t.TempDir()), simulator.Config{Hardware: hardware, Sparse: true})
			last := npu.ChipID(len(node.State().Chips) - 1)
			ctx, cancel := context.WithTimeout(t.Context(), simtest.Patience)
			defer cancel()
			cmd := exec.CommandContext(ctx, client)
			cmd.Env = []string{node.Env()}
			stdout, err := cmd.StdoutPipe()
			if err = errors.Join(err, node.Raise(last, 0x80E18005), cmd.Start()); err != nil {
				t.Fatal(err)
			}
			// The first line ends with a wait that times out. The second is a wait for the last of these events.
			out := bufio.NewReader(stdout)
			first, _ := out.ReadString('\n')
			err = errors.Join(node.Burst(0, 0x80C98009, 1), node.Burst(last, 0x80E01801, 1), node.Burst(last, 0x80C98009, 1))
			second, _ := out.ReadString('\n')
			want += "-8006; \nevent 80C98009/2 of 0; \n"
			if err = errors.Join(err, cmd.Wait()); err != nil || first+second != want {
				t.Errorf("got %q and %v, want %q", first+second, err, want)
			}
		})
	}
}
