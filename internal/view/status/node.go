// Package status joins the verdicts of a node's services into one description of it, and sums those up for a fleet.
// It does no I/O. The commands, the pages and the metrics show what it says, and work nothing out again.
//
// The JSON form of these types is public: fields are added, and never renamed or removed. Texts may
// hold users' words, so escape them for wherever they go.
package status

import (
	"cmp"
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/model/answer"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Node is all that is known of a node at one time.
type Node struct {
	Lang words.Lang `json:"-"` // of all its texts

	Node     string    `json:"node"`
	Time     time.Time `json:"time"`
	Product  string    `json:"product,omitempty"` // such as "A3"
	Model    string    `json:"model,omitempty"`   // the driver's name for the chip
	DryRun   bool      `json:"dryRun"`
	Services []Service `json:"services"`
	Policy   Policy    `json:"policy"`
	Resets   Resets    `json:"resets"`
	// DriverVersion is that of DCMI; empty if it is not known.
	DriverVersion string `json:"driverVersion,omitempty"`
	// Stale is why the chips' states may be out of date: a service that they come from has stopped.
	Stale string `json:"stale,omitempty"`
	// Blind is why the driver as a whole is out of reach.
	Blind string `json:"blind,omitempty"`
	// Disk is the disk of the state directory; nil if the bus does not say.
	Disk *Disk `json:"disk,omitempty"`
	// PollingOnly is why no fault events arrive.
	PollingOnly string `json:"pollingOnly,omitempty"`
	// DiePolicyProblem is why an A3's multi-die policy may not be as asked.
	DiePolicyProblem string `json:"diePolicyProblem,omitempty"`
	// JobProblems is why jobs may lack their files or their slow-node variables.
	JobProblems []string `json:"jobProblems,omitempty"`
	// UsageUnknown is why the holders may be out of date.
	UsageUnknown string `json:"usageUnknown,omitempty"`
	// Offering is nil on a node that has no allocator, and no flag that divides its chips.
	Offering *Offering `json:"offering,omitempty"`
	// VNPUProblems has, with dynamic vNPU, each vNPU that stays although no pod has it, and why.
	VNPUProblems []string `json:"vnpuProblems,omitempty"`
	// Topology is set on an A5 node.
	Topology *Topology `json:"topology,omitempty"`
	// Missing is set while the driver counts chips that have not answered since the node started.
	Missing *Missing `json:"missing,omitempty"`
	// Switches is nil on a node that has none.
	Switches *Switches `json:"switches,omitempty"`
	// Chips is empty until the upgrader has given its first verdict.
	Chips []Chip `json:"chips"`
	Mass  []Mass `json:"massIsolations"`
	// Checkers names the plugins that check a chip before it returns.
	Checkers []string `json:"checkers,omitempty"`
	// Brake is set while the fleet's limit holds isolations back.
	Brake *Brake `json:"brake,omitempty"`
	// SetAside is what stood against the chips of products that the node had before.
	SetAside []SetAside `json:"setAside,omitempty"`
	// Hub is set if the node was seen through the hub.
	Hub *Link `json:"hub,omitempty"`
	// Digest is set if the node was read from its ConfigMap.
	Digest *Digest `json:"digest,omitempty"`

	// Words says what the codes mean that the node has seen of late, by the code in hex.
	Words map[string]string `json:"words,omitempty"`

	glossary  *pb.Glossary
	inventory *pb.Inventory
	maintains bool // its upgrader knows the command to maintain
	forgets   bool // its upgrader knows the command to forget a chip
}

// Disk is how the bus fares with its disk.
type Disk struct {
	Path         string `json:"path"`
	FreeBytes    uint64 `json:"freeBytes"`
	ReserveBytes uint64 `json:"reserveBytes"` // held for when others fill the disk
	Full         bool   `json:"full"`
	Failure      string `json:"failure,omitempty"` // why nothing can be saved
}

// Missing counts chips that cannot be named, as only one that answers can tell its id.
type Missing struct {
	Answering int `json:"answering"`
	Expected  int `json:"expected"`
	// Overdue says that a boot would have ended by now, so the node is marked for repair.
	Overdue bool `json:"overdue"`
	// Next is their step once they are overdue.
	Next answer.Next `json:"next,omitzero"`
}

// ServiceState says whether a service runs.
type ServiceState string

// The states of a service.
const (
	Ready   ServiceState = "ready"
	Waiting ServiceState = "waiting" // it runs, and lacks an input
	Down    ServiceState = "down"    // it is not on the bus
	Frozen  ServiceState = "frozen"  // it is on the bus, and does not answer
	Unused  ServiceState = "unused"  // it is optional, and the node has none
)

// Words is the state for a reader.
func (s ServiceState) Words(l words.Lang) string {
	return cmp.Or(l.T(map[ServiceState]words.Msg{Ready: "ready", Waiting: "waiting", Down: "down", Frozen: "frozen", Unused: "unused"}[s]), string(s))
}

// Service is one process. What it last saved is shown even while it is down.
type Service struct {
	Name       role.Role    `json:"name"`
	State      ServiceState `json:"state"`
	WaitingFor []string     `json:"waitingFor,omitempty"`
	Version    string       `json:"version,omitempty"`
	PID        int32        `json:"pid,omitempty"`
	Saved      time.Time    `json:"saved,omitzero"` // a service saves only on change
}

// Stopped reports whether the service should be at work, and is not.
func (s Service) Stopped() bool { return s.State == Down || s.State == Frozen }

func (s Service) running() bool { return s.State == Ready || s.State == Waiting }

// Policy sums up the configuration in force.
type Policy struct {
	Loaded         bool      `json:"loaded"`
	Hash           string    `json:"hash,omitempty"` // the same on all nodes that judge faults alike
	Codes          int       `json:"codes"`
	FrequencyRules int       `json:"frequencyRules"`
	DurationRules  int       `json:"durationRules"`
	Words          int       `json:"words,omitzero"` // how many codes kg-config.json has
	Plugins        []string  `json:"plugins"`
	Problems       []Problem `json:"problems"` // of the files as they are now, the plugin file included
	// Notices is how many each plugin has yet to finish, by its name. A plugin with none is left out.
	Notices map[string]int `json:"notices,omitempty"`
	// Unreached names the plugins that a notice did not reach, and that are being tried again.
	Unreached []string `json:"unreached,omitempty"`
}

// Broken reports whether a file has an error.
func (p Policy) Broken() bool {
	return slices.ContainsFunc(p.Problems, func(p Problem) bool { return !p.Warning })
}

// Problem is something wrong in a configuration file.
type Problem struct {
	File    string `json:"file"`
	Line    uint32 `json:"line,omitzero"`
	Column  uint32 `json:"column,omitzero"`
	Message string `json:"message"`
	Warning bool   `json:"warning"` // the text was used all the same
}

// Resets is what the resetter is doing.
type Resets struct {
	Mode          Enum[pb.ResetMode] `json:"mode"`             // "unknown" if the resetter has never run
	Pause         *Pause             `json:"pause,omitempty"`  // that of Pauses which ends last
	Pauses        []Pause            `json:"pauses"`           // all that are in force: the node's own, then the fleet's
	Tokens        *Tokens            `json:"tokens,omitempty"` // the node's; nil if it has no cap
	WindowSeconds uint32             `json:"windowSeconds,omitzero"`
	DrainMode     Enum[pb.DrainMode] `json:"drainMode,omitzero"` // how far it goes to free a group
	Drains        []Drain            `json:"drains,omitempty"`
	Checks        []Try              `json:"checks,omitempty"` // the one under way, then those that wait
	Deferrals     []Deferral         `json:"deferrals,omitempty"`
	Current       *Reset             `json:"current,omitempty"`
	Last          *Reset             `json:"last,omitempty"`
	Reboots       *Reboots           `json:"reboots,omitempty"`
	Steps         []Step             `json:"-"`                // those of Current that are over
	Orders        []OpenOrder        `json:"orders,omitempty"` // people's, whose resets have not started
	Epoch         string             `json:"-"`                // of the resetter's state; empty if it has saved none
}

// Off reports whether resets are switched off, so that tokens mean nothing.
func (r Resets) Off() bool { return r.Mode.Value == pb.ResetMode_RESET_MODE_OFF }

// Pause is an order to start no reset.
type Pause struct {
	Who   string    `json:"who"`
	Why   string    `json:"why,omitempty"`
	Since time.Time `json:"since"`
	Until time.Time `json:"until,omitzero"`
	Fleet bool      `json:"fleet,omitzero"` // it was given to the whole fleet
	// Text says who gave it and why, such as "paused across the fleet by ana: firmware".
	Text string `json:"text"`
	// Command ends it. It is made of our own words and the node's name alone.
	Command string `json:"command"`
}

// Tokens is how many more resets the budget allows.
type Tokens struct {
	Left  uint32    `json:"left"`
	Limit uint32    `json:"limit"`
	Next  time.Time `json:"next,omitzero"` // when Left next grows
}

// Reset is one hot reset.
type Reset struct {
	ID         string              `json:"id"`
	Chip       npu.ChipID          `json:"chip"`
	Group      []npu.ChipID        `json:"group"`
	Codes      []string            `json:"codes"`
	TokensLeft uint32              `json:"tokensLeft"`
	Order      *Order              `json:"order,omitempty"` // if a person ordered it
	TraceID    string              `json:"traceId,omitempty"`
	Started    time.Time           `json:"started,omitzero"`
	Phase      Enum[pb.ResetPhase] `json:"phase,omitzero"` // while it is under way
	Finished   time.Time           `json:"finished,omitzero"`
	Outcome    Enum[pb.Outcome]    `json:"outcome,omitzero"`
	Error      string              `json:"error,omitempty"`
	Notes      []string            `json:"notes,omitempty"`
	Steps      []Step              `json:"steps,omitempty"` // once it has ended
}

// Ended reports whether it has its result.
func (r *Reset) Ended() bool { return r.Outcome.Value != pb.Outcome_OUTCOME_UNSPECIFIED }

// Covers reports whether there is a reset, and it takes the chip down.
func (r *Reset) Covers(id npu.ChipID) bool { return r != nil && slices.Contains(r.Group, id) }

// Step is one step of a reset, such as "driver call".
type Step struct {
	Name     string    `json:"name"`
	Started  time.Time `json:"started"`
	Finished time.Time `json:"finished"`
	Error    string    `json:"error,omitempty"`
}

// State is a chip's condition in one word.
type State string

// The states of a chip. The first that fits applies.
const (
	Resetting     State = "resetting"   // being reset, or still fenced after a reset
	Checking      State = "checking"    // it returns once it has passed a check
	Isolated      State = "isolated"    // at ManuallySeparateNPU
	Absent        State = "absent"      // the driver does not list it
	Unhealthy     State = "unhealthy"   // given to no job
	InMaintenance State = "maintenance" // not faulty, and a person keeps it from new pods
	Blind         State = "blind"       // in service when last seen, and unreadable now
	Withheld      State = "withheld"    // not faulty, and kept from new pods all the same
	Held          State = "held"        // not faulty, and kept from new pods while its group waits for a reset
	Draining      State = "draining"    // its job may finish, and no other will get it
	Degraded      State = "degraded"    // in service, and sub-healthy or with an unhealthy network
	Healthy       State = "healthy"
	// Unknown is no verdict. It is shown for a chip that nothing vouches for: see [Node.Seen].
	Unknown State = "unknown"
)

// States lists them all.
func States() []State {
	return []State{Resetting, Isolated, Absent, Unhealthy, Checking, Blind, Withheld, Draining, Degraded, Held, InMaintenance, Healthy, Unknown}
}

// Words is the state for a reader. Programs get its spelling.
func (s State) Words(l words.Lang) string {
	return cmp.Or(l.T(map[State]words.Msg{
		Resetting: "resetting", Checking: "checking", Isolated: "isolated", Absent: "absent", Unhealthy: "unhealthy", InMaintenance: "maintenance",
		Blind: "unreadable", Withheld: "withheld", Held: "held", Draining: "draining", Degraded: "degraded", Healthy: "healthy", Unknown: "unknown",
	}[s]), string(s))
}

// Planned reports whether a chip in this state is out on purpose, and so counts as no trouble.
func (s State) Planned() bool { return s == Held || s == InMaintenance }

// Chip is one NPU.
type Chip struct {
	ID      npu.ChipID   `json:"id"`
	Name    string       `json:"name"`
	Card    int32        `json:"card"`
	Group   []npu.ChipID `json:"group"`             // the chips that go down in its reset; empty if not known
	NoGroup string       `json:"noGroup,omitempty"` // why that is empty, so that it is never reset
	State   State        `json:"state"`
	// Next is the step to show; nothing if the chip needs none.
	Next answer.Next `json:"next,omitzero"`
	// Answer is the cause and the time to show. The fields below are its evidence, and none of them is either.
	Answer           answer.Answer `json:"answer"`
	Flaps            string        `json:"flaps,omitempty"` // in words, the fault that keeps coming and going
	HeldBack         *HeldBack     `json:"heldBack,omitempty"`
	Maintenance      *Maintenance  `json:"maintenance,omitempty"`
	Unhealthy        bool          `json:"unhealthy"`
	Level            Level         `json:"level"`
	NetworkUnhealthy bool          `json:"networkUnhealthy"`
	NetworkLevel     Level         `json:"networkLevel"`
	Absent           bool          `json:"absent"`
	Blind            string        `json:"blind,omitempty"` // why it cannot be read
	Withheld         *Withholding  `json:"withheld,omitempty"`
	WithheldAt       time.Time     `json:"withheldAt,omitzero"` // when it will be, if its verdict stays unconfirmed
	IsolationID      string        `json:"isolationId,omitempty"`
	Faults           []Fault       `json:"faults"`
	Words            []CodeWords   `json:"words,omitempty"` // of the codes named here, that of Answer first
	Reasons          []Reason      `json:"reasons"`
	Progress         []Progress    `json:"progress"` // nearest to its count first
	Probation        []Probation   `json:"probation,omitempty"`
	Holders          Holders       `json:"holders"`
	UsedBy           []string      `json:"usedBy"` // each of Holders in words, once
	// Units is nil for a chip that is offered whole. Unoffered says why some of its vNPUs are no units.
	Units     *Units   `json:"units,omitempty"`
	Unoffered []string `json:"unoffered,omitempty"`
	VNPUsGone *Gone    `json:"vnpusGone,omitempty"`
	// Slice is set under DRA, while the chip is out.
	Slice *Slice `json:"slice,omitempty"`
	// ContestedBy names the pods and containers that hold it, if there are several.
	ContestedBy []string `json:"contestedBy,omitempty"`
	// Release is when its last reason goes, though something else may keep it out; nil if it has none.
	Release  *Outlook  `json:"release,omitempty"`
	Releases []Release `json:"releases"` // the last five, oldest first
	Blocked  *Block    `json:"blocked,omitempty"`
	Repair   *Repair   `json:"repair,omitempty"`
	Tokens   *Tokens   `json:"tokens,omitempty"`
	// Part is the hardware that was last known in this slot; nil if none ever was.
	Part *Part `json:"part,omitempty"`
	Wear *Wear `json:"wear,omitempty"` // nil if the driver has never told it
	// Check is the check that it owes, if any, and LastCheck how its last one ended.
	Check     *Check       `json:"check,omitempty"`
	LastCheck *CheckResult `json:"lastCheck,omitempty"`
	// Hang is set while code 200001002 is active. Unsampled says why a hang would go unseen.
	Hang      *Hang  `json:"hang,omitempty"`
	Unsampled string `json:"unsampled,omitempty"`
	// WithCard says that it is out only because the other chip of its card is.
	WithCard bool `json:"-"`

	flapping string    // the code of Flaps
	staged   time.Time // when it entered its stage of life
	lapsed   time.Time // when its verdict ran out, if it is withheld for that
}

// Withholding is why a chip that is not faulty is kept from new pods.
type Withholding struct {
	Cause  Enum[pb.WithholdCause] `json:"cause"`
	Detail string                 `json:"detail"`
}

// Fault is an active code.
type Fault struct {
	Code      string    `json:"code"`
	Level     Level     `json:"level"`
	Network   bool      `json:"network"`
	Unhealthy bool      `json:"unhealthy"` // by itself it makes its side unhealthy
	Since     time.Time `json:"since"`
	TraceID   string    `json:"traceId,omitempty"`
	// Rule is the duration rule that is timing it, if any.
	Rule *Rule `json:"rule,omitempty"`
}

// Rule is a frequency rule, with Times, or a duration rule, without.
type Rule struct {
	Level               Level  `json:"level"`
	Times               uint32 `json:"times,omitzero"`
	WindowSeconds       uint32 `json:"windowSeconds,omitzero"`
	FaultTimeoutSeconds uint32 `json:"faultTimeoutSeconds,omitzero"`
}

// ReasonKind is what made a reason.
type ReasonKind string

// The kinds of reason.
const (
	ByFrequency ReasonKind = "frequency"
	ByDuration  ReasonKind = "duration"
	ByPerson    ReasonKind = "manual"
	Unexplained ReasonKind = "autofill" // a ConfigMap listed the chip and gave no reason
)

// Reason is why a chip stands above the level of its faults.
type Reason struct {
	Kind        ReasonKind  `json:"kind"`
	Text        string      `json:"text"` // what made it, in words
	Code        string      `json:"code,omitempty"`
	Level       Level       `json:"level"`
	Time        time.Time   `json:"time"` // a relapse moves it
	Occurrences []time.Time `json:"occurrences,omitempty"`
	Earlier     uint32      `json:"earlierOccurrences,omitzero"` // besides those, whose times only the journal has
	Who         string      `json:"who,omitempty"`
	Why         string      `json:"why,omitempty"`
	Adopted     bool        `json:"adopted,omitzero"`
	Rule        *Rule       `json:"rule,omitempty"`
	Relapse     *Relapse    `json:"relapse,omitempty"`
	// QuietSeconds is the quiet time that releases it; nil if only a person can.
	QuietSeconds *uint32 `json:"quietSeconds,omitempty"`
	// Release is set while the reason stands.
	Release *Outlook `json:"release,omitempty"`
}

// Isolates reports whether the reason lists the chip in ManuallySeparateNPU.
func (r Reason) Isolates() bool { return r.Level.Value == pb.Level_LEVEL_MANUALLY_SEPARATE_NPU }

// Obstacle is what prevents a release.
type Obstacle string

// The obstacles.
const (
	NoObstacle    Obstacle = ""
	NeedsPerson   Obstacle = "manual"       // no quiet time releases it
	FaultActive   Obstacle = "fault-active" // the wait begins when the fault ends
	Unreadable    Obstacle = "unreadable"   // a release needs a reading of the chip
	ServiceDown   Obstacle = "service-down" // the detector or the upgrader is not running
	NeedsCheck    Obstacle = "check"        // it is due, and the chip has yet to pass
	OtherObstacle Obstacle = "other"        // one that only a later upgrader knows
)

// Outlook is when a release will come if all stays quiet, and what prevents it. It may have both. Due is never in the past.
type Outlook struct {
	Due      time.Time `json:"due,omitzero"`
	Obstacle Obstacle  `json:"obstacle,omitempty"`
	Detail   string    `json:"detail,omitempty"` // the obstacle in words
}

// Release is a reason that was removed.
type Release struct {
	Kind      Enum[pb.ReleaseKind] `json:"kind"`
	Time      time.Time            `json:"time"`
	Who       string               `json:"who,omitempty"`
	Why       string               `json:"why,omitempty"`
	Reason    Reason               `json:"reason"`
	Withdrawn bool                 `json:"withdrawn,omitzero"` // the escalation was taken back, and Why says why
	Text      string               `json:"text"`               // what follows "released", such as "from SeparateNPU (80E18005), once quiet"
}

// Progress is how near a code is to its frequency rule's count.
type Progress struct {
	Code        string      `json:"code"`
	Occurrences []time.Time `json:"occurrences"` // those in the window now
	Rule        Rule        `json:"rule"`
	Text        string      `json:"text"` // such as "2 of 3 in 24h"
}

// Holder is a pod or a process that uses a chip.
type Holder struct {
	Chip npu.ChipID `json:"chip"`
	Pod  string     `json:"pod,omitempty"`
	PID  int32      `json:"pid,omitzero"`
}

// Holders are all that use a chip, or a group.
type Holders []Holder

// Block is why a faulty chip is not being reset.
type Block struct {
	Cause   Enum[pb.BlockCause] `json:"cause"`
	Detail  string              `json:"detail"`
	Holders Holders             `json:"holders,omitempty"`
	Until   time.Time           `json:"until,omitzero"`
}

// Repair says that a chip calls for a person. It is set just when its next step does.
type Repair struct {
	Cause  Enum[pb.BlockCause] `json:"cause"`  // why it is not reset; empty if no reset is in question
	Detail string              `json:"detail"` // the step in words
}
