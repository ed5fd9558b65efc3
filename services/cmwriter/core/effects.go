package core

import (
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/npuguard/npuguard/internal/model/stamp"
	"github.com/npuguard/npuguard/internal/model/tracespan"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Output is what follows from a decision, and from the inputs since the one before.
type Output struct {
	Changed    bool       // the state must be saved
	Facts      []*pb.Fact // orders for the upgrader; see [Machine.Published]
	Requests   []Request
	Reread     bool // the watch of the ConfigMap that is written must begin anew
	Routine    bool // the ConfigMap's lists are up to date, so a question to the node is for a heartbeat or the digest alone
	Spans      []tracespan.Span
	Notes      []Note
	WaitingFor []string
	Wake       []stamp.Stamp // when to decide again, if nothing happens before
}

// Note is a line for the log.
type Note struct {
	Warning bool
	Text    string
	Details []any // keys and values in turn
}

// Kind says what a [Request] asks for. At most one of each is out, so none waits for another. Pauses, and Events about jobs' pods, come on top.
type Kind int

// The kinds of request.
const (
	WriteConfigMap Kind = iota // replace the version that ConfigMap names, or make the object if it names none
	AskNode                    // ask whether its health holds
	SendEvent                  // create Event
	PatchNode                  // send Patch, a strategic merge, to the Node's status
	Pause                      // let Pause pass in real time, which paces I/O
	AskClocks                  // ask the node for its Presence, if it will answer, and then the API server for its time
	SendCommand                // put Command in the node's journal, under the id that it has
	AwaitTurn                  // wait until the cluster can spare a write for the digest alone
)

// Request is a call to be made beside the machine. Its outcome goes to [Machine.Answer].
type Request struct {
	Kind      Kind
	ConfigMap *corev1.ConfigMap
	Lapses    *stamp.Stamp // if set, from when the write must not begin; the answer is then [ErrLapsed]
	Early     bool         // it may begin while the state is being saved
	Event     *corev1.Event
	Patch     []byte
	Pause     time.Duration
	Command   *pb.Fact

	take func(Answer)
}

// Answer is the outcome of a [Request].
type Answer struct {
	Err        error
	Presence   *pb.Presence // what the node said. It may name snapshots that must be waited for
	Node       *corev1.Node // as it is after the patch
	ServerTime time.Time    // rounded down to the second
}

// The failures that an [Answer] must name.
var (
	ErrChanged   = errors.New("the ConfigMap has changed since it was read")
	ErrLapsed    = errors.New("the node's answer is too old to allow a write")
	ErrInvalid   = errors.New("the API server will never accept it")
	ErrForbidden = errors.New("the node's bus takes no such command from a cmwriter")
)

// Answer takes the outcome of a request.
func (m *Machine) Answer(now stamp.Stamp, r Request, a Answer) {
	m.now = now
	r.take(a)
}

func (m *Machine) ask(r Request, take func(Answer)) {
	r.take = take
	m.out.Requests = append(m.out.Requests, r)
}

func (m *Machine) info(text string, details ...any) {
	m.out.Notes = append(m.out.Notes, Note{Text: text, Details: details})
}

func (m *Machine) warn(text string, details ...any) {
	m.out.Notes = append(m.out.Notes, Note{Warning: true, Text: text, Details: details})
}
