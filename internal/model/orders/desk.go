package orders

import (
	"encoding/json"
	"errors"
	"time"

	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// AnnotationDesk holds the [Desk].
const AnnotationDesk = "npuguard.io/orders"

// ErrNotTaken means that nobody would read an order.
var ErrNotTaken = errors.New("it takes no commands through its ConfigMap: an older npuguard or another plugin wrote that last")

// Desk says that a node takes orders, and names the epochs of the services that apply them.
type Desk struct {
	// Written is the UpdateTime of the write that it came with. A writer that takes no orders leaves it behind.
	Written  int64  `json:"written"`
	Upgrader string `json:"upgrader"`
	Resetter string `json:"resetter"` // empty if none has run
}

// DeskOf returns a node's desk, or [ErrNotTaken].
func DeskOf(object deviceinfo.Object) (Desk, error) {
	var d Desk
	if _, ours := object.Isolations(); !ours || json.Unmarshal([]byte(object.Annotations[AnnotationDesk]), &d) != nil || d.Written != object.Written() {
		return Desk{}, ErrNotTaken
	}
	return d, nil
}

// Text returns the value of [AnnotationDesk].
func (d Desk) Text() string {
	text, _ := json.Marshal(d) // strings and numbers always encode
	return string(text)
}

// Epoch returns that of the service which applies the command.
func (d Desk) Epoch(c *pb.Command) string {
	if forResetter(c) {
		return d.Resetter
	}
	return d.Upgrader
}

// Order makes an order for this node, or says why the node would refuse it.
// The command needs Who and its action. A reset's Epoch and Given are left to the cmwriter.
func (d Desk) Order(id string, given time.Time, c *pb.Command) (Order, error) {
	o := Order{ID: id, Given: given, Epoch: d.Epoch(c), Command: c}
	if err := o.check(); err != nil {
		return Order{}, err
	}
	if o.Epoch == "" {
		return Order{}, errors.New("no resetter has run on the node")
	}
	if text := o.Text(); len(text) > MaxBytes {
		return Order{}, errTooLarge(text)
	}
	return o, nil
}
