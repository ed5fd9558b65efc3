package simulator

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/netip"

	"github.com/npuguard/npuguard/internal/driver/simsocket"
	"github.com/npuguard/npuguard/internal/model/npu"
)

// Verb names the method of [Simulator] that a [Command] calls.
type Verb string

// The verbs.
const (
	DoState           Verb = "state"
	DoRaise           Verb = "raise"
	DoClear           Verb = "clear"
	DoBurst           Verb = "burst"
	DoSetProcesses    Verb = "processes"
	DoSetOpeners      Verb = "openers"
	DoSplit           Verb = "split"
	DoSetAddress      Verb = "address"
	DoLose            Verb = "lose"
	DoRestore         Verb = "restore"
	DoBreak           Verb = "break"
	DoMend            Verb = "mend"
	DoSetDriver       Verb = "driver"
	DoSetResetOutcome Verb = "outcome"
)

// Command is a method call from another process. It sets the fields that the method takes.
type Command struct {
	Verb    Verb
	Chip    npu.ChipID
	Code    npu.Code
	Count   int
	PIDs    []int32
	Address netip.Addr
	Loss    Loss
	Trouble Trouble
	Driver  Driver
	Outcome Outcome
}

type verdict struct {
	Refusal string
	State   State
}

// Send has the simulator at socket carry out a command, and returns the state that follows.
func Send(ctx context.Context, socket string, command Command) (State, error) {
	request, err := json.Marshal(command)
	if err != nil {
		return State{}, err
	}
	conn, err := simsocket.Dial(socket)
	if err != nil {
		return State{}, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	var v verdict
	if _, err = fmt.Fprintf(conn, "control %s\n", request); err == nil {
		err = json.NewDecoder(conn).Decode(&v)
	}
	if err != nil {
		return State{}, fmt.Errorf("the simulator did not answer: %w", err)
	}
	if v.Refusal != "" {
		return State{}, errors.New(v.Refusal)
	}
	return v.State, nil
}

func (s *Simulator) obey(w io.Writer, request string) {
	var command Command
	err := json.Unmarshal([]byte(request), &command)
	if err == nil {
		err = s.apply(command)
	}
	v := verdict{State: s.State()}
	if err != nil {
		v.Refusal = err.Error()
	}
	_ = json.NewEncoder(w).Encode(v) // fails only if the sender has gone
}

func (s *Simulator) apply(c Command) error {
	switch c.Verb {
	case DoState:
		return nil
	case DoRaise:
		return s.Raise(c.Chip, c.Code)
	case DoClear:
		return s.Clear(c.Chip, c.Code)
	case DoBurst:
		return s.Burst(c.Chip, c.Code, c.Count)
	case DoSetProcesses:
		return s.SetProcesses(c.Chip, c.PIDs...)
	case DoSetOpeners:
		return s.SetOpeners(c.Chip, c.PIDs...)
	case DoSplit:
		return s.Split(c.Chip, c.Count)
	case DoSetAddress:
		return s.SetAddress(c.Chip, c.Address)
	case DoLose:
		return s.Lose(c.Chip, c.Loss)
	case DoRestore:
		return s.Restore(c.Chip)
	case DoBreak:
		return s.Break(c.Trouble)
	case DoMend:
		s.Mend()
		return nil
	case DoSetDriver:
		return s.SetDriver(c.Driver)
	case DoSetResetOutcome:
		return s.SetResetOutcome(c.Outcome)
	}
	return fmt.Errorf("the simulator knows no command %.40q", c.Verb)
}
