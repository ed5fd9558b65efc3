package switches_test

import (
	"strings"
	"testing"

	"github.com/npuguard/npuguard/internal/model/switches"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func TestAFaultsCodeAndWords(t *testing.T) {
	for want, f := range map[string]*pb.SwitchFault{
		"[0x08520003,na,npu,na] switch chip 2 port 9, towards NPU 3: the port is down":                        {EventType: 0x08520003, SubType: 0xFFFFFFFF, PeerKind: 1, PeerId: 3, SwitchChip: 2, Port: 9},
		"[0x00f103b0,155907,na,na] switch chip 6: a fatal fault":                                              {EventType: 0xf103b0, SubType: 155907, SwitchChip: 6, Port: 0xFFFF},
		"[0x00f1fef5,155912,cpu,na] switch chip 0 port 0, towards CPU 0: the port has failed":                 {EventType: 0xf1fef5, SubType: 155912},
		"[0x00f1fef5,155913,L2,na] switch chip 0 port 0, towards second-level switch 0: the port is unstable": {EventType: 0xf1fef5, SubType: 155913, PeerKind: 2},
		"[0x00000001,2,na,na] switch chip 0 port 0: a fault of an unknown kind":                               {EventType: 1, SubType: 2, PeerKind: 3},
	} {
		code := switches.CodeOf(f)
		if got := code.String() + " " + switches.Words(words.Lang{}, f); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		if parsed, err := switches.ParseCode(code.String()); parsed != code {
			t.Errorf("%v is read as %v: %v", code, parsed, err)
		}
	}
}

func TestACodeAsTyped(t *testing.T) {
	if code, err := switches.ParseCode(" 0X8520003, NA, l2"); code.String() != "[0x08520003,na,L2,na]" {
		t.Errorf("got %v, %v", code, err)
	}
	for _, bad := range []string{"", "80E01801", "[8520003,na,npu,na]", "[0x1,,npu,na]", "[0x1,na,gpu,na]", "[0x1,na,npu,1]", "[0x1,na,npu,na,na]", "[0x100000000,1,na,na]"} {
		if code, err := switches.ParseCode(bad); err == nil {
			t.Errorf("%q is read as %v", bad, code)
		}
	}
}

func TestTheIncumbentsWordsInOrder(t *testing.T) {
	var got []string
	for _, l := range append([]pb.SwitchLevel{0}, append(switches.Levels(), 99)...) {
		got = append(got, switches.FaultLevel(l)+"/"+switches.NodeStatus(l))
	}
	const want = "/Healthy NotHandle/Healthy SubHealthFault/SubHealthy RestartRequest/UnHealthy PreSeparate/PreSeparate Separate/UnHealthy Separate/UnHealthy"
	if got := strings.Join(got, " "); got != want {
		t.Errorf("got %s", got)
	}
}
