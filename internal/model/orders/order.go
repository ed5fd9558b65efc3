// Package orders is the format in which a person's command travels in a node's ConfigMap, and its answer comes back.
// The sender and the cmwriter both use it. It does no I/O and reads no clock.
//
// A sender reads the node's [Desk], makes an [Order] there, and sends [Place] as a JSON merge patch. It then looks in
// each version of the ConfigMap for [AnswerTo]. Every time in this package is the API server's, from the Date of its answers.
package orders

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const (
	// Life is how long after it was given an order may be carried out.
	Life = time.Minute
	// RenewEvery is how often the sender of a reset places it again, with a new Given, until it has started.
	RenewEvery = 15 * time.Second
	// KeyPrefix and an order's id make its key in the ConfigMap's data.
	KeyPrefix = "order."
	// MaxOpen is how many orders a node takes at a time.
	MaxOpen = 32
	// MaxBytes bounds the text of one order.
	MaxBytes = 4096
	// MaxWords bounds who and why, in bytes.
	MaxWords = 1024

	leastID, mostID = 8, 64
)

// Order is one command for one node.
type Order struct {
	ID      string      // 8 to 64 letters, digits and dashes, never used before; crypto/rand.Text gives one
	Given   time.Time   // by the API server's clock
	Epoch   string      // of the service that is to apply it, which alone can tell whether it has done so already
	Command *pb.Command // Who is the API server's name for the user
}

// body follows a line with the user's name. That stands apart because an admission policy cannot read JSON.
type body struct {
	Given   time.Time       `json:"given"`
	Epoch   string          `json:"epoch"`
	Command json.RawMessage `json:"command"`
}

// Text returns the value of the order's key.
func (o Order) Text() string {
	c := proto.CloneOf(o.Command)
	c.Who = ""
	command, _ := protojson.Marshal(c) // fails only on text that is not UTF-8, which check refuses
	return o.Command.GetWho() + "\n" + plainJSON(body{o.Given.UTC().Truncate(time.Second), o.Epoch, command})
}

// plainJSON gives one line, in which no printable character takes more than twice its bytes.
func plainJSON[T body | []Answer](value T) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // these types always encode
	return text.String()
}

// Parse reads the value of an order's key. Its error is worded for whoever gave the order.
func Parse(id, text string) (Order, error) {
	if len(text) > MaxBytes {
		return Order{}, errTooLarge(text)
	}
	who, rest, _ := strings.Cut(text, "\n")
	var b body
	if err := json.Unmarshal([]byte(rest), &b); err != nil {
		return Order{}, fmt.Errorf("a command is a line with the user's name, and then JSON: %w", err)
	}
	o := Order{ID: id, Given: b.Given, Epoch: b.Epoch, Command: &pb.Command{}}
	if len(b.Command) == 0 || b.Given.IsZero() || b.Epoch == "" {
		return Order{}, errors.New(`a command needs "given", "epoch" and "command"`)
	}
	// An option that is not known may be one that narrows the order, so it is never passed over.
	if err := protojson.Unmarshal(b.Command, o.Command); err != nil {
		return Order{}, fmt.Errorf("this version of npuguard does not know the command, or one of its options: %w", err)
	}
	if o.Command.Who != "" {
		return Order{}, errors.New("only a command's first line may say who gave it")
	}
	o.Command.Who = who
	return o, o.check()
}

func errTooLarge(text string) error {
	return fmt.Errorf("the command has %d bytes, and may have at most %d", len(text), MaxBytes)
}

func (o Order) check() error {
	c := o.Command
	odd := func(r rune) bool {
		return r != '-' && (r < '0' || r > '9') && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z')
	}
	switch {
	case len(o.ID) < leastID || len(o.ID) > mostID || strings.ContainsFunc(o.ID, odd):
		return fmt.Errorf("a command's id has %d to %d letters, digits and dashes", leastID, mostID)
	case c.GetWho() == "" || strings.Contains(c.GetWho(), "\n"):
		return errors.New("a command needs the user's name, on one line")
	case len(c.GetWho()) > MaxWords || len(c.GetWhy()) > MaxWords || !utf8.ValidString(c.GetWho()) || !utf8.ValidString(c.GetWhy()):
		return fmt.Errorf("the user's name and the reason may each have at most %d bytes of UTF-8", MaxWords)
	case !slices.Contains([]bool{c.GetRelease() != nil, c.GetIsolate() != nil, c.GetMaintain() != nil, forResetter(c)}, true):
		return errors.New("the ConfigMap takes only release, isolate, maintain, reset, pause and resume")
	case c.GetFleetOrder() != 0 || c.GetDeadline() != nil || c.GetReset_().GetGiven() != nil || c.GetReset_().GetEpoch() != "":
		return errors.New("the command sets a field that only npuguard may set")
	}
	return nil
}

func forResetter(c *pb.Command) bool {
	return c.GetReset_() != nil || c.GetPause() != nil || c.GetResume() != nil
}

// Place returns the JSON merge patch that places orders. Placing one again, with a later Given, renews it.
func Place(orders ...Order) []byte {
	data := map[string]*string{}
	for _, o := range orders {
		data[KeyPrefix+o.ID] = new(o.Text())
	}
	return patch(data)
}

// Withdraw returns the JSON merge patch that takes orders back. One that the node has taken by then is answered all the same.
func Withdraw(ids ...string) []byte {
	data := map[string]*string{}
	for _, id := range ids {
		data[KeyPrefix+id] = nil
	}
	return patch(data)
}

func patch(data map[string]*string) []byte {
	text, _ := json.Marshal(map[string]any{"data": data}) // strings always encode
	return text
}
