// Package status joins the verdicts of a node's services into one description of it, and sums those up for a fleet.
// It does no I/O. The commands, the pages and the metrics show what it says, and work nothing out again.
//
// The JSON form of these types is public: fields are added, and never renamed or removed. Texts may
// hold users' words, so escape them for wherever they go.
package status

import (
	"time"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/role"
)

// Node is all that is known of a node at one time.
type Node struct {
	Node     string    `json:"node"`
	Time     time.Time `json:"time"`
	Product  string    `json:"product,omitempty"` // such as "A3"
	Model    string    `json:"model,omitempty"`   // the driver's name for the chip
	DryRun   bool      `json:"dryRun"`
	Services []Service `json:"services"`
	Policy   Policy    `json:"policy"`
	Resets   Resets    `json:"resets"`
	// Stale is why the chips' states may be out of date: a service that they come from has stopped.
	Stale string `json:"stale,omitempty"`
	// Blind is why the driver as a whole is out of reach.
	Blind string `json:"blind,omitempty"`
	// Disk is the disk of the state directory; nil if the bus does not say.
	Disk *Disk `json:"disk,omitempty"`
	// PollingOnly is why no fault events arrive.
	PollingOnly string `json:"pollingOnly,omitempty"`
	// UsageUnknown is why the holders may be out of date.
	UsageUnknown string `json:"usageUnknown,omitempty"`
	// Missing is set while the driver counts chips that have not answered since the node started.
	Missing *Missing `json:"missing,omitempty"`
	// Chips is empty until the upgrader has given its first verdict.
	Chips []Chip `json:"chips"`
	Mass  []Mass `json:"massIsolations"`
	// SetAside is what stood against the chips of products that the node had before.
	SetAside []SetAside `json:"setAside,omitempty"`
	// Forgets says that the node's upgrader knows the command to forget a chip.
	Forgets bool `json:"-"`
	// Hub is set if the node was seen through the hub.
	Hub *Link `json:"hub,omitempty"`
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
}

// ServiceState says whether a service runs.
type ServiceState string

// The states of a service.
const (
	Ready   ServiceState = "ready"
	Waiting ServiceState = "waiting" // it runs, and lacks an input
	Down    ServiceState = "down"    // it is not on the bus
	Frozen  ServiceState = "frozen"  // it is on the bus, and does not answer
	Unused  ServiceState = "unused"  // it is optional, and has never run here
)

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

// Policy sums up the configuration in force.
type Policy struct {
	Loaded         bool      `json:"loaded"`
	Codes          int       `json:"codes"`
	FrequencyRules int       `json:"frequencyRules"`
	DurationRules  int       `json:"durationRules"`
	Plugins        []string  `json:"plugins"`
	Problems       []Problem `json:"problems"` // of the files as they are now, the plugin file included
}

// Problem is something wrong in a configuration file.
type Problem struct {
	File    string `json:"file"`
	Line    uint32 `json:"line,omitzero"`
	Column  uint32 `json:"column,omitzero"`
	Message string `json:"message"`
	Warning bool   `json:"warning"` // the text was used all the same
}

// ResetMode is what the resetter was started to do.
type ResetMode string

// The modes.
const (
	ResetsUnknown ResetMode = "unknown" // the resetter has never run
	ResetsOff     ResetMode = "off"
	ResetsOn      ResetMode = "on"
	ResetsDryRun  ResetMode = "dry-run"
)

// Resets is what the resetter is doing.
type Resets struct {
	Mode          ResetMode `json:"mode"`
	Pause         *Pause    `json:"pause,omitempty"`
	Tokens        *Tokens   `json:"tokens,omitempty"` // the node's; nil if it has no cap
	WindowSeconds uint32    `json:"windowSeconds,omitzero"`
	Current       *Reset    `json:"current,omitempty"`
	Last          *Reset    `json:"last,omitempty"`
}

// Pause is an order to start no reset.
type Pause struct {
	Who   string    `json:"who"`
	Why   string    `json:"why,omitempty"`
	Since time.Time `json:"since"`
	Until time.Time `json:"until,omitzero"`
	Fleet bool      `json:"fleet,omitzero"` // it was given to the whole fleet
}

// Tokens is how many more resets the budget allows.
type Tokens struct {
	Left  uint32    `json:"left"`
	Limit uint32    `json:"limit"`
	Next  time.Time `json:"next,omitzero"` // when Left next grows
}

// Reset is one hot reset.
type Reset struct {
	ID         string       `json:"id"`
	Chip       npu.ChipID   `json:"chip"`
	Group      []npu.ChipID `json:"group"`
	Codes      []string     `json:"codes"`
	TokensLeft uint32       `json:"tokensLeft"`
	TraceID    string       `json:"traceId,omitempty"`
	Started    time.Time    `json:"started,omitzero"`
	Phase      string       `json:"phase,omitempty"` // while it is under way, such as "boot"
	Finished   time.Time    `json:"finished,omitzero"`
	Outcome    string       `json:"outcome,omitempty"` // "succeeded", "failed", "aborted" or "interrupted"
	Error      string       `json:"error,omitempty"`
	Notes      []string     `json:"notes,omitempty"`
	Steps      []Step       `json:"steps,omitempty"` // once it has ended
}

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
	Resetting State = "resetting" // being reset, or still fenced after a reset
	Isolated  State = "isolated"  // at ManuallySeparateNPU
	Absent    State = "absent"    // the driver does not list it
	Unhealthy State = "unhealthy" // given to no job
	Blind     State = "blind"     // in service when last seen, and unreadable now
	Withheld  State = "withheld"  // not faulty, and kept from new pods all the same
	Draining  State = "draining"  // its job may finish, and no other will get it
	Degraded  State = "degraded"  // in service, and sub-healthy or with an unhealthy network
	Healthy   State = "healthy"
)

// States lists them all.
func States() []State {
	return []State{Resetting, Isolated, Absent, Unhealthy, Blind, Withheld, Draining, Degraded, Healthy}
}

// Chip is one NPU.
type Chip struct {
	ID               npu.ChipID   `json:"id"`
	Name             string       `json:"name"`
	Card             int32        `json:"card"`
	Group            []npu.ChipID `json:"group"`             // the chips that go down in its reset; empty if not known
	NoGroup          string       `json:"noGroup,omitempty"` // why that is empty, so that it is never reset
	State            State        `json:"state"`
	Unhealthy        bool         `json:"unhealthy"`
	Level            string       `json:"level"`
	NetworkUnhealthy bool         `json:"networkUnhealthy"`
	NetworkLevel     string       `json:"networkLevel"`
	Absent           bool         `json:"absent"`
	Blind            string       `json:"blind,omitempty"` // why it cannot be read
	Withheld         *Withholding `json:"withheld,omitempty"`
	WithheldAt       time.Time    `json:"withheldAt,omitzero"` // when it will be, if its verdict stays unconfirmed
	IsolationID      string       `json:"isolationId,omitempty"`
	Faults           []Fault      `json:"faults"`
	Reasons          []Reason     `json:"reasons"`
	Progress         []Progress   `json:"progress"` // nearest to its count first
	Holders          []Holder     `json:"holders"`
	// Release is when its last reason goes; nil if it has none.
	Release  *Outlook  `json:"release,omitempty"`
	Releases []Release `json:"releases"` // the last five, oldest first
	Blocked  *Block    `json:"blocked,omitempty"`
	Repair   *Repair   `json:"repair,omitempty"`
	Tokens   *Tokens   `json:"tokens,omitempty"`
}

// Withholding is why a chip that is not faulty is kept from new pods.
type Withholding struct {
	Cause  string `json:"cause"` // such as "driver" or "disk"
	Detail string `json:"detail"`
}

// Fault is an active code.
type Fault struct {
	Code      string    `json:"code"`
	Level     string    `json:"level"`
	Network   bool      `json:"network"`
	Unhealthy bool      `json:"unhealthy"` // by itself it makes its side unhealthy
	Since     time.Time `json:"since"`
	TraceID   string    `json:"traceId,omitempty"`
	// Rule is the duration rule that is timing it, if any.
	Rule *Rule `json:"rule,omitempty"`
}

// Rule is a frequency rule, with Times, or a duration rule, without.
type Rule struct {
	Level               string `json:"level"`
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
	Code        string      `json:"code,omitempty"`
	Level       string      `json:"level"`
	Time        time.Time   `json:"time"` // a relapse moves it
	Occurrences []time.Time `json:"occurrences,omitempty"`
	Earlier     uint32      `json:"earlierOccurrences,omitzero"` // besides those, whose times only the journal has
	Who         string      `json:"who,omitempty"`
	Why         string      `json:"why,omitempty"`
	Adopted     bool        `json:"adopted,omitzero"`
	Rule        *Rule       `json:"rule,omitempty"`
	// QuietSeconds is the quiet time that releases it; nil if only a person can.
	QuietSeconds *uint32 `json:"quietSeconds,omitempty"`
	// Release is set while the reason stands.
	Release *Outlook `json:"release,omitempty"`
}

// Obstacle is what prevents a release.
type Obstacle string

// The obstacles.
const (
	NeedsPerson Obstacle = "manual"       // no quiet time releases it
	FaultActive Obstacle = "fault-active" // the wait begins when the fault ends
	Unreadable  Obstacle = "unreadable"   // a release needs a reading of the chip
	ServiceDown Obstacle = "service-down" // the detector or the upgrader is not running
)

// Outlook is when a release will come if all stays quiet, and what prevents it. It may have both.
type Outlook struct {
	Due      time.Time `json:"due,omitzero"`
	Obstacle Obstacle  `json:"obstacle,omitempty"`
	Detail   string    `json:"detail,omitempty"` // the obstacle in words
}

// Release is a reason that was removed.
type Release struct {
	Kind   string    `json:"kind"` // "auto", "manual" or "policy-changed"
	Time   time.Time `json:"time"`
	Who    string    `json:"who,omitempty"`
	Why    string    `json:"why,omitempty"`
	Reason Reason    `json:"reason"`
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

// Block is why a faulty chip is not being reset.
type Block struct {
	Cause   string    `json:"cause"` // such as "in-use"; empty when a block is lifted
	Detail  string    `json:"detail"`
	Holders []Holder  `json:"holders,omitempty"`
	Until   time.Time `json:"until,omitzero"`
}

// Repair says that a chip needs a person.
type Repair struct {
	Cause  string `json:"cause"` // as in Block
	Detail string `json:"detail"`
}
