package hookrunner

import (
	"log/slog"
	"time"

	"github.com/npuguard/npuguard/internal/model/occasion"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/services/hookrunner/core"
)

func logRecord(log *slog.Logger, r core.Record) {
	log = log.With(occasion.Noun(r.Of), occasion.Of(r.Of).GetId(), "hook", occasion.HookName(r.Ran.GetHook()), "plugin", r.Ran.GetPlugin(),
		"outcome", words.Tag(r.Ran.GetOutcome(), "HOOK_OUTCOME_"), "took", time.Duration(r.Ran.GetDurationNanos()).Round(time.Millisecond),
		"trace_id", r.Span.Context.TraceID())
	if r.Span.Error == "" {
		log.Info("hook ended")
	} else {
		log.Warn("hook ended", "cause", r.Span.Error)
	}
}
