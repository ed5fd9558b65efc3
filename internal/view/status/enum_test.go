package status_test

import (
	"encoding/json"
	"testing"

	"github.com/npuguard/npuguard/internal/view/status"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func spelled[E status.Wire](t *testing.T, value E, want string) {
	t.Helper()
	if text, err := json.Marshal(status.Of(value)); err != nil || string(text) != `"`+want+`"` {
		t.Errorf("%v is %s, want %q: %v", value, text, want, err)
	}
	for _, e := range append(status.Values[E](), status.Enum[E]{}) {
		var back status.Enum[E]
		if err := back.UnmarshalText([]byte(e.String())); err != nil || back != e {
			t.Errorf("%v came back as %v: %v", e.Value, back.Value, err)
		}
	}
}

func TestEnumsKeepTheirPublicSpelling(t *testing.T) {
	spelled(t, pb.BlockCause_BLOCK_CAUSE_IN_USE, "in-use")
	spelled(t, pb.BlockCause_BLOCK_CAUSE_UNSPECIFIED, "")
	spelled(t, pb.BlockCause(99), "99")
	spelled(t, pb.HookOutcome_HOOK_OUTCOME_TIMED_OUT, "timed-out")
	spelled(t, pb.Hook_HOOK_PRE_RESET, "PreReset")
	spelled(t, pb.Level_LEVEL_UNSPECIFIED, "NormalNPU")
	spelled(t, pb.ResetMode_RESET_MODE_UNSPECIFIED, "unknown")
	spelled(t, pb.ResetMode_RESET_MODE_DRY_RUN, "dry-run")
}
