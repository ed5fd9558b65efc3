package core

import (
	"fmt"
	"strings"
	"testing"

	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func TestAHundredSharersMakeAShortSentence(t *testing.T) {
	var holders []*pb.Holder
	for i := range 100 {
		holders = append(holders, &pb.Holder{Chip: 3, Pod: fmt.Sprint("a/", i)})
	}
	b := inUse(holders)
	if !strings.HasSuffix(b.GetDetail(), "pod a/7 holds chip 3, and 92 more") || len(b.GetHolders()) != maxHolders {
		t.Errorf("with %d holders, the cause is %q", len(b.GetHolders()), b.GetDetail())
	}
}
