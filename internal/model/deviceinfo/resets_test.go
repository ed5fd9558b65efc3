package deviceinfo_test

import (
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func TestTheLedgerIsReadAsItWasWritten(t *testing.T) {
	keep := func(previous deviceinfo.Object, ledger *pb.ResetLedger) deviceinfo.Object {
		o := deviceinfo.Object{Annotations: map[string]string{}}
		o.KeepResets(previous, ledger)
		return o
	}
	ledger := &pb.ResetLedger{
		BootId: "b", Spends: []*pb.ResetLedger_Spend{{Chips: []uint32{0, 1}, BootNanos: -5, Count: 1, Lead: new(uint32(0))}},
		Running: &pb.Reset{Id: "ABC-r2", Chip: 3, Group: []*pb.Chip{{Id: 2}, {Id: 3}}}, Held: []uint32{1},
	}
	written := keep(deviceinfo.Object{}, ledger)
	if got := written.Resets(); !proto.Equal(got, ledger) {
		t.Errorf("read %v from %v", got, written)
	}
	if o := keep(written, nil); len(o.Annotations) > 0 {
		t.Errorf("a resetter that has not spoken replaced the ledger with %v", o)
	}
	if o := keep(deviceinfo.Object{}, &pb.ResetLedger{}); o.Resets() != nil {
		t.Errorf("a node that never reset has %v", o)
	}
	if got := keep(written, &pb.ResetLedger{}).Resets(); got == nil || proto.Size(got) > 0 {
		t.Errorf("with every token back, the ledger is %v", got)
	}
}

func TestALedgerThatCannotBeTrustedSaysSo(t *testing.T) {
	for _, text := range []string{
		"", "[]", `{"spends":`, `{"held":[9999]}`, `{"spends":[{"chips":[9999]}]}`, `{"running":{"id":"r1","chip":1}}`,
		`{"running":{"id":"../r1","group":[{}]}}`, `{"spends":[{}` + strings.Repeat(",{}", 1000) + "]}", `{"bootId":"` + strings.Repeat("b", 1<<17) + `"}`,
	} {
		o := deviceinfo.Object{Annotations: map[string]string{deviceinfo.AnnotationResets: text}}
		if got := o.Resets(); !proto.Equal(got, &pb.ResetLedger{Unreadable: true}) {
			t.Errorf("%.50q gave %.200v", text, got)
		}
	}
}
