package webhookbody

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/npuguard/npuguard/internal/model/answer"
	"github.com/npuguard/npuguard/internal/model/occasion"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Message is what one hook tells. Its names in JSON are public.
type Message struct {
	ID    string    `json:"-"` // the same for each try and each attempt, and for no other hook
	Time  time.Time `json:"-"`
	Trace string    `json:"-"`

	Hook      string `json:"hook"`
	Node      string `json:"node"`
	Chip      string `json:"chip,omitempty"`
	DieID     string `json:"dieId,omitempty"`
	Serial    string `json:"serial,omitempty"`
	Code      string `json:"code,omitempty"`
	CodeWords string `json:"codeWords,omitempty"`
	Cause     string `json:"cause,omitempty"`
	Who       string `json:"who,omitempty"`
	Why       string `json:"why,omitempty"`
	Withdrawn bool   `json:"withdrawn,omitempty"`
	Outcome   string `json:"outcome,omitempty"`
	Next      Next   `json:"next,omitzero"`
}

// Next is the chip's next step.
type Next struct {
	Step string    `json:"step"`
	By   string    `json:"by"`
	At   time.Time `json:"at,omitzero"`
	Text string    `json:"text"`
}

// MessageOf puts a request into words. The time is for a hook that has none of its own.
func MessageOf(req *pb.PluginRequest, now time.Time) Message {
	about, notice, info := occasion.Of(req), req.GetNotice(), req.GetInfo()
	chip := pick.First(about.GetChips(), func(c *pb.Chip) bool { return c.GetId() == about.GetChip() })
	m := Message{
		Hook: occasion.HookName(req.GetHook()), Node: req.GetNode(), Trace: req.GetTraceparent(),
		Time: time.UnixMilli(cmp.Or(notice.GetTimeMs(), req.GetFinishedMs(), info.GetStartedMs(), now.UnixMilli())).UTC(),
		Chip: chip.GetName(), DieID: chip.GetPart().GetDieId(), Serial: chip.GetPart().GetSerial(),
		Code: cmp.Or(notice.GetCode(), strings.Join(words.Codes(info.GetCodes()), " ")), CodeWords: notice.GetCodeWords(),
		Cause: cmp.Or(notice.GetCause(), req.GetResult().GetError()), Withdrawn: notice.GetWithdrawn(),
		Who: cmp.Or(notice.GetWho(), info.GetOrder().GetWho()), Why: cmp.Or(notice.GetWhy(), info.GetOrder().GetWhy()),
		Next: Next{Step: notice.GetNext().GetStep(), By: notice.GetNext().GetBy(), Text: notice.GetNext().GetText()},
	}
	m.ID = about.GetId() + "-" + m.Hook
	if ms := notice.GetNext().GetAtMs(); ms != 0 {
		m.Next.At = time.UnixMilli(ms).UTC()
	}
	if result := req.GetResult(); result != nil {
		m.Outcome = words.Enum(result.GetOutcome(), "OUTCOME_")
	}
	return m
}

// title is the message in one line.
func (m Message) title() string {
	what := map[string]string{
		"Isolated": "is isolated", "Released": "is released", "NeedsPerson": "needs a person", "Check": "is being checked",
		"PreReset": "is about to be reset", "CustomReset": "is being reset", "AfterReset": "had a reset that ended as " + m.Outcome,
	}[m.Hook]
	if m.Chip == "" {
		return m.Node + " " + what
	}
	return fmt.Sprintf("%s on %s %s", m.Chip, m.Node, what)
}

func (m Message) next() string {
	return answer.Next{Step: answer.Step(m.Next.Step), By: answer.Owner(m.Next.By), At: m.Next.At, Text: m.Next.Text}.
		Sentence(words.Lang{}, func(t time.Time) string { return "at " + t.Format(time.RFC3339) })
}

// text is the whole message. No outside text can add a line to it, or push the others out of a chat's limit.
func (m Message) text() string {
	const maxLineBytes = 480
	lines := []string{words.Safe(m.title())}
	add := func(label, text string) {
		if text != "" {
			lines = append(lines, label+": "+words.Clip(words.Safe(text), maxLineBytes))
		}
	}
	add("Next", m.next())
	add("Cause", m.Cause)
	add("Code", words.Because(m.Code, m.CodeWords))
	if !strings.Contains(m.Cause, m.Who) {
		add("Ordered by", words.Because(m.Who, m.Why))
	}
	add("Serial", m.Serial)
	add("Die", m.DieID)
	add("Time", m.Time.Format(time.RFC3339))
	return strings.Join(lines, "\n")
}

// field is what a template may name.
type field struct{ name, value string }

func (m Message) fields() []field {
	fields := []field{
		{"title", m.title()}, {"id", m.ID}, {"time", m.Time.Format(time.RFC3339)}, {"hook", m.Hook}, {"node", m.Node}, {"chip", m.Chip},
		{"dieId", m.DieID}, {"serial", m.Serial}, {"code", m.Code}, {"codeWords", m.CodeWords}, {"cause", m.Cause},
		{"who", m.Who}, {"why", m.Why}, {"outcome", m.Outcome}, {"step", m.Next.Step}, {"next", m.next()},
	}
	for i := range fields {
		fields[i].value = words.Safe(fields[i].value)
	}
	return append(fields, field{"text", m.text()})
}

// cloudEvent gives the structured form of CloudEvents 1.0. It is for programs, so all but `text` is as it was given.
func (m Message) cloudEvent() []byte {
	type data struct {
		Message
		Text string `json:"text"`
	}
	body, _ := json.Marshal(struct { // strings, and times of this era, cannot fail
		SpecVersion     string    `json:"specversion"`
		ID              string    `json:"id"`
		Source          string    `json:"source"`
		Type            string    `json:"type"`
		Subject         string    `json:"subject,omitempty"`
		Time            time.Time `json:"time"`
		TraceParent     string    `json:"traceparent,omitempty"`
		DataContentType string    `json:"datacontenttype"`
		Data            data      `json:"data"`
	}{"1.0", m.ID, "/npuguard/nodes/" + m.Node, "io.npuguard.hook." + m.Hook, m.Chip, m.Time, m.Trace, "application/json", data{m, inert(m.text())}})
	return body
}
