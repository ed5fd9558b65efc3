package upgrader

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/switches"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

func logProblems(log *slog.Logger, problems []*pb.Problem) {
	for _, problem := range problems {
		level := slog.LevelError
		if problem.GetWarning() {
			level = slog.LevelWarn
		}
		log.Log(context.Background(), level, "problem in the fault configuration", "problem", words.Problem(problem))
	}
}

func logSwitches(log *slog.Logger, h *pb.SwitchHealth) {
	level, status := slog.LevelWarn, switches.NodeStatus(h.GetLevel())
	if status == switches.Healthy && h.GetUnknown() != "" {
		status = "unknown"
	} else if status == switches.Healthy {
		level = slog.LevelInfo
	}
	log.Log(context.Background(), level, "the verdict on the switches has changed", slog.String("status", status),
		optional("fault_level", switches.FaultLevel(h.GetLevel())), optional("unknown", h.GetUnknown()))
}

func logPolicy(log *slog.Logger, p *pb.Policy) {
	logProblems(log, p.GetProblems())
	log.Info("policy in force", "codes", len(p.GetTable().GetEntries()),
		"frequency_rules", len(p.GetRules().GetFrequency()), "duration_rules", len(p.GetRules().GetDuration()))
}

func logDecision(log *slog.Logger, f *pb.Fact) {
	if e := f.GetEscalated(); e != nil {
		r := e.GetReason()
		times := pick.Each(r.GetOccurrencesMs(), func(ms int64) string { return time.UnixMilli(ms).Format("2006-01-02T15:04:05.000Z07:00") })
		log.Warn("chip escalated", slog.String("chip", e.GetChipName()), optional("code", r.GetSpelling()),
			slog.String("to", r.GetLevel().Label()), slog.String("rule", rule(e)),
			optional("occurrences", strings.Join(times, " ")), optional("who", r.GetWho()), optional("why", r.GetWhy()))
		return
	}
	if c := f.GetPartChanged(); c != nil {
		log.Info(words.Lang{}.PartChanged(c), "chip", c.GetChipName())
		return
	}
	if news := f.GetPartNews(); news != nil {
		log.Warn(words.Lang{}.PartNews(news), "chip", news.GetChipName())
		return
	}
	if m := f.GetMaintenance(); m != nil {
		log.Info(words.Lang{}.Maintenance(m))
		return
	}
	if c := f.GetCheckChanged(); c != nil {
		log.Info("chip "+words.Lang{}.CheckChanged(c), "chip", c.GetChipName())
		return
	}
	if h := f.GetHeldBack(); h != nil {
		log.Warn(words.Lang{}.HeldBack(h), "chip", h.GetChipName())
		return
	}
	if b := f.GetBurst(); b != nil {
		log.Info("one code on several chips of a pod", "pod", b.GetPod(), "code", npu.Code(b.GetCode()).String(), "chips", pick.Each(b.GetShares(), (*pb.Burst_Share).GetChip))
		return
	}
	release := f.GetReleased().GetRelease()
	if release.GetKind() == pb.ReleaseKind_RELEASE_KIND_SET_ASIDE {
		log.Warn(cmp.Or(release.GetWhy(), "the node has another product, so a reason of the old chip is set aside"), slog.String("chip", f.GetReleased().GetChipName()),
			optional("code", release.GetReason().GetSpelling()), slog.String("level", release.GetReason().GetLevel().Label()))
		return
	}
	log.Info("chip released", slog.String("chip", f.GetReleased().GetChipName()), optional("code", release.GetReason().GetSpelling()),
		slog.String("from", release.GetReason().GetLevel().Label()),
		slog.String("kind", words.Tag(release.GetKind(), "RELEASE_KIND_")),
		optional("who", release.GetWho()), optional("why", release.GetWhy()))
}

// rule names the rule in the words of faultCustomization.json, so that it can be found there.
func rule(e *pb.Escalated) string {
	switch f, d := e.GetFrequency(), e.GetDuration(); {
	case e.GetBrought():
		return "from the record that came with the part"
	case e.GetReason().GetAdopted():
		return "adopted from the ConfigMap"
	case f != nil:
		return fmt.Sprintf("FaultFrequency Times=%d TimeWindow=%d ReleaseTimeWindow=%d", f.GetTimes(), f.GetWindowSeconds(), f.GetReleaseSeconds())
	case d != nil:
		return fmt.Sprintf("FaultDuration FaultTimeout=%d RecoverTimeout=%d", d.GetFaultTimeoutSeconds(), d.GetRecoverTimeoutSeconds())
	}
	return "isolated by hand"
}

// optional returns the empty attribute, which slog leaves out, for an empty value.
func optional(key, value string) slog.Attr {
	if value == "" {
		return slog.Attr{}
	}
	return slog.String(key, value)
}
