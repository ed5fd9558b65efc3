package orders_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/orders"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func TestAnOrderArrivesAsItWasGiven(t *testing.T) {
	t.Parallel()
	desk, given := orders.Desk{Upgrader: "u", Resetter: "r"}, time.Unix(1_800_000_000, 0)
	for epoch, c := range map[string]*pb.Command{
		"u": {Action: &pb.Command_Release_{Release: &pb.Command_Release{Chip: 3, IsolationId: "i", AllLevels: true, Code: 0x80E18005}}},
		"r": {Action: &pb.Command_Reset_{Reset_: &pb.Command_Reset{WaitSeconds: 60, OverBudget: true}}},
	} {
		c.Who, c.Why = "oidc:张三", "two\nlines "+strings.Repeat("<", 1000)
		sent, err := desk.Order("12345678", given, c)
		var patch struct{ Data map[string]string }
		if err = errors.Join(err, json.Unmarshal(orders.Place(sent), &patch)); err != nil {
			t.Fatal(err)
		}
		got, err := orders.Parse("12345678", patch.Data["order.12345678"])
		if err != nil || got.Epoch != epoch || !got.Given.Equal(given) || !proto.Equal(got.Command, c) {
			t.Errorf("{%v} came as %v, %v", c, got, err)
		}
	}
}

func TestAnUnknownKindOrOptionIsRefused(t *testing.T) {
	t.Parallel()
	for _, command := range []string{`{"later":{}}`, `{"release":{"chip":1,"onlyIf":"later"}}`} {
		_, err := orders.Parse("12345678", "alice\n"+`{"given":"2027-01-01T00:00:00Z","epoch":"u","command":`+command+"}")
		if err == nil || !strings.Contains(err.Error(), "does not know the command") {
			t.Errorf("%s gave %v", command, err)
		}
	}
}

func TestADeskThatAnOlderWriterLeftBehindTakesNoOrders(t *testing.T) {
	t.Parallel()
	for written, want := range map[string]error{"7": nil, "8": orders.ErrNotTaken} {
		object := deviceinfo.Object{Annotations: map[string]string{
			deviceinfo.AnnotationIsolations: "{}", deviceinfo.AnnotationWritten: written, orders.AnnotationDesk: orders.Desk{Written: 7}.Text(),
		}}
		if _, err := orders.DeskOf(object); !errors.Is(err, want) {
			t.Errorf("after the write of %s: %v", written, err)
		}
	}
}

func TestAnswersAreBoundedAndAnOpenOneOutlastsThem(t *testing.T) {
	t.Parallel()
	all := []orders.Answer{orders.NewAnswer("reset", orders.Started, "")}
	for i := range 200 {
		all = append(all, orders.NewAnswer(fmt.Sprintf("%0240d", i), orders.Refused, strings.Repeat("\"\x01", 5000)))
	}
	text := orders.Keep(nil, all, 1)
	object := deviceinfo.Object{Annotations: map[string]string{orders.AnnotationAnswers: text}}
	if _, kept := orders.AnswerTo(object, "reset"); !kept || len(text) > 96<<10 {
		t.Errorf("the answers have %d bytes; the open one is kept: %v", len(text), kept)
	}
}
