package validate

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/npuguard/npuguard/internal/model/hang"
	"github.com/npuguard/npuguard/internal/model/occasion"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/topology"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/status"
	"github.com/npuguard/npuguard/internal/view/term"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// resultView is a Result as people and scripts see it: codes in hex, levels by name.
type resultView struct {
	Path      string              `json:"path"`
	Valid     bool                `json:"valid"`
	Levels    []levelCodesView    `json:"levels,omitzero"`
	Switches  []levelCodesView    `json:"switchLevels,omitzero"`
	Frequency []frequencyRuleView `json:"frequency,omitzero"`
	Duration  []durationRuleView  `json:"duration,omitzero"`
	Autofill  uint32              `json:"autofillReleaseTimeWindow,omitzero"`
	Plugins   []pluginEntryView   `json:"plugins,omitzero"`
	Words     int                 `json:"words,omitzero"` // how many codes have them
	Hang      *hang.Settings      `json:"hangDetection,omitempty"`
	NICs      topology.NICMap     `json:"nics,omitzero"` // by npuId
	Names     []customNameView    `json:"deviceNames,omitzero"`
	Problems  []status.Problem    `json:"problems"`
}

type levelCodesView struct {
	Level string   `json:"level"`
	Codes []string `json:"codes"`
}

type frequencyRuleView struct {
	Codes   []string `json:"codes"`
	Window  uint32   `json:"timeWindow"`
	Times   uint32   `json:"times"`
	Level   string   `json:"level"`
	Release uint32   `json:"releaseTimeWindow"`

	Probation   uint32  `json:"probationWindow,omitzero"`
	Backoff     float64 `json:"releaseBackoff,omitzero"`
	MaxReleases uint32  `json:"maxReleases,omitzero"`
}

type durationRuleView struct {
	Codes   []string `json:"codes"`
	Fault   uint32   `json:"faultTimeout"`
	Recover uint32   `json:"recoverTimeout"`
	Level   string   `json:"level"`
}

type pluginEntryView struct {
	Name    string   `json:"name"`
	Hooks   []string `json:"hooks,omitzero"`
	Timeout uint32   `json:"timeoutSeconds,omitzero"`
	// HookTimeouts is timeoutSeconds where the file gives it hook by hook.
	HookTimeouts   map[string]uint32 `json:"hookTimeoutSeconds,omitempty"`
	NeedsIdleGroup bool              `json:"needsIdleGroup,omitzero"`
	MayDefer       bool              `json:"mayDefer,omitzero"`
}

// view leaves a list nil if its file is missing or refused, and empty if the file lists nothing.
func (v Result) view() resultView {
	view := resultView{Path: words.Safe(v.path), Valid: !v.Failed(), Words: len(v.words), Hang: v.hang, Problems: status.List(v.problems, status.ProblemFrom)}
	view.Switches = switchLevels(v.switches)
	view.NICs, view.Names = v.nics, customNames(v.names)
	byLevel := map[pb.Level][]string{}
	for _, e := range v.table.GetEntries() {
		byLevel[e.Level] = append(byLevel[e.Level], fmt.Sprintf("%0*X", e.Digits, e.Code))
	}
	if v.table != nil {
		for _, level := range slices.Backward(pb.CodeLevels()) {
			view.Levels = append(view.Levels, levelCodesView{level.Label(), append([]string{}, byLevel[level]...)})
		}
	}
	if v.rules != nil {
		view.Frequency = status.List(v.rules.Frequency, func(r *pb.FrequencyRule) frequencyRuleView {
			return frequencyRuleView{words.Codes(r.Codes), r.WindowSeconds, r.Times, r.Level.Label(), r.ReleaseSeconds, r.ProbationSeconds, r.ReleaseBackoff, r.MaxReleases}
		})
		view.Duration = status.List(v.rules.Duration, func(r *pb.DurationRule) durationRuleView {
			return durationRuleView{words.Codes(r.Codes), r.FaultTimeoutSeconds, r.RecoverTimeoutSeconds, r.Level.Label()}
		})
		view.Autofill = v.rules.AutofillReleaseSeconds
	}
	if v.plugins != nil {
		view.Plugins = status.List(v.plugins.Plugins, func(p *pb.PluginList_Plugin) pluginEntryView {
			each := map[string]uint32{}
			for _, t := range p.Timeouts {
				each[occasion.HookName(t.Hook)] = t.Seconds
			}
			return pluginEntryView{p.Name, pick.Each(p.Hooks, occasion.HookName), p.TimeoutSeconds, each, p.NeedsIdleGroup, p.MayDefer}
		})
	}
	for i, p := range view.Problems {
		view.Problems[i].File = words.Safe(p.File)
	}
	return view
}

// PrintJSON prints every code and problem.
func PrintJSON(out io.Writer, results []Result) error {
	return term.JSON(out, status.List(results, Result.view), "  ")
}

// Print puts the problems last, where the eye lands.
func Print(out, errOut io.Writer, results []Result) error {
	var blocks []string
	for _, v := range results {
		view := v.view()
		tables := view.tables()
		if len(results) > 1 && len(tables) > 0 {
			blocks = append(blocks, "== "+view.Path+"\n")
		}
		blocks = append(blocks, tables...)
	}
	// Each block is aligned by itself, since a line without tabs ends a column.
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprint(w, strings.Join(blocks, "\n"))
	if err := w.Flush(); err != nil {
		return err
	}
	for _, v := range results {
		for _, p := range v.problems {
			fmt.Fprintln(errOut, words.Problem(p))
		}
	}
	return nil
}

// codesPerRow keeps a table within about a hundred columns.
const codesPerRow = 5

// tables gives paragraphs whose cells are separated by tabs.
func (v resultView) tables() []string {
	var tables []string
	add := func(heading string, rows []string) {
		if len(rows) > 0 {
			tables = append(tables, heading+"\n"+strings.Join(rows, "\n")+"\n")
		}
	}
	add("LEVEL\tCOUNT\tCODES", levelRows(v.Levels, codesPerRow))
	add("SWITCH LEVEL\tCOUNT\tCODES", levelRows(v.Switches, switchCodesPerRow))
	add("FREQUENCY RULE\tRAISES TO\tRELEASED\tCODES", v.frequencyRows())
	add("DURATION RULE\tRAISES TO\tRELEASED\tCODES", v.durationRows())
	if v.Autofill > 0 {
		tables = append(tables, "An adopted chip with no known cause is released after "+words.Seconds(v.Autofill)+" without a fault.\n")
	}
	add("NPU\tNICS, BEST FIRST", pick.Each(slices.Sorted(maps.Keys(v.NICs)), func(slot uint32) string {
		return fmt.Sprintf("%d\t%s", slot, strings.Join(v.NICs[slot], " "))
	}))
	add("TYPE\tRESOURCE\tFIRST CHIP\tRANK ANNOTATION", pick.Each(v.Names, customNameView.row))
	add("PLUGIN\tHOOKS\tLIMIT", v.pluginRows())
	if v.Plugins != nil && len(v.Plugins) == 0 {
		tables = append(tables, "No plugin is on.\n")
	}
	if h := v.Hang; h != nil && h.Enabled {
		tables = append(tables, fmt.Sprintf("A job hangs after %s in a row with AI cores below %d%%, HBM use up by at most %d%%, under %d packets and under %d s of CPU time.\n",
			words.Count(int(h.Samples), "minute"), h.CorePercent, h.MemoryRise, h.Traffic, h.CPUSeconds))
	} else if h != nil {
		tables = append(tables, "Hang detection is off.\n")
	}
	if v.Words > 0 {
		tables = append(tables, "There are words for "+words.Count(v.Words, "code")+".\n")
	}
	return tables
}

func levelRows(levels []levelCodesView, perRow int) (rows []string) {
	for _, l := range levels {
		shown := strings.Join(l.Codes[:min(len(l.Codes), perRow)], " ")
		if len(l.Codes) > perRow {
			shown += " ..."
		}
		rows = append(rows, fmt.Sprintf("%s\t%d\t%s", l.Level, len(l.Codes), cmp.Or(shown, "-")))
	}
	return rows
}

func (v resultView) frequencyRows() (rows []string) {
	for _, r := range v.Frequency {
		released := "by a person"
		if r.Release > 0 {
			released = "after " + words.Seconds(r.Release) + " quiet"
		}
		if r.Backoff > 1 {
			released += fmt.Sprintf(", x%g a relapse", r.Backoff)
		}
		if r.Probation > 0 {
			released += ", probation " + words.Seconds(r.Probation)
		}
		if r.MaxReleases > 0 {
			released += fmt.Sprintf(", at most %d in 30 days", r.MaxReleases)
		}
		rows = append(rows, ruleRows(fmt.Sprintf("%d in %s", r.Times, words.Seconds(r.Window)), r.Level, released, r.Codes)...)
	}
	return rows
}

func (v resultView) durationRows() (rows []string) {
	for _, r := range v.Duration {
		rows = append(rows, ruleRows("lasts over "+words.Seconds(r.Fault), r.Level, "after "+words.Seconds(r.Recover)+" quiet", r.Codes)...)
	}
	return rows
}

func (v resultView) pluginRows() (rows []string) {
	for _, p := range v.Plugins {
		var limits []string
		if p.Timeout > 0 {
			limits = append(limits, words.Seconds(p.Timeout))
		}
		for _, h := range occasion.Hooks() {
			if seconds := p.HookTimeouts[h.Name]; seconds > 0 {
				limits = append(limits, h.Name+" "+words.Seconds(seconds))
			}
		}
		hooks := cmp.Or(strings.Join(p.Hooks, " "), "default")
		if p.NeedsIdleGroup {
			hooks += ", needs an idle group"
		}
		if p.MayDefer {
			hooks += ", may defer"
		}
		rows = append(rows, p.Name+"\t"+hooks+"\t"+cmp.Or(strings.Join(limits, ", "), "default"))
	}
	return rows
}

func ruleRows(when, level, released string, codes []string) (rows []string) {
	lead := when + "\t" + level + "\t" + released + "\t"
	for chunk := range slices.Chunk(codes, codesPerRow) {
		rows, lead = append(rows, lead+strings.Join(chunk, " ")), "\t\t\t"
	}
	return rows
}
