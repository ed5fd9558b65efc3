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

// Command is a method call from another process. It sets the fields that the method takes.
type Command struct {
	// Verb is the name of a subcommand of "npuguard sim".
	Verb    string
	Chip    npu.ChipID
	Other   npu.ChipID
	Code    npu.Code
	Text    string
	Count   int
	PIDs    []int32
	Address netip.Addr
	Loss    Loss
	Trouble Trouble
	Driver  Driver
	Outcome Outcome
	Switch  SwitchPlace
	// VNPU is an id, and Container says whether a container has that vNPU.
	VNPU      uint32
	Container bool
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
	case "list":
		return nil
	case "raise":
		return s.RaiseSaying(c.Chip, c.Code, c.Text)
	case "switch raise":
		return s.RaiseSwitch(c.Text, c.Switch)
	case "switch clear":
		return s.ClearSwitch(c.Text, c.Switch)
	case "swap":
		return s.Swap(c.Chip)
	case "move":
		return s.Move(c.Chip, c.Other)
	case "wear":
		return s.Wear(c.Chip, c.Count)
	case "clear":
		return s.Clear(c.Chip, c.Code)
	case "notice":
		return s.Burst(c.Chip, c.Code, c.Count)
	case "use":
		return s.SetProcesses(c.Chip, c.PIDs...)
	case "still":
		return s.Still(c.Chip)
	case "open":
		return s.SetOpeners(c.Chip, c.PIDs...)
	case "split":
		return s.Split(c.Chip, c.Count)
	case "vnpu create":
		_, err := s.CreateVNPU(c.Chip, c.Text)
		return err
	case "vnpu destroy":
		return s.DestroyVNPU(c.Chip, c.VNPU)
	case "vnpu use":
		return s.UseVNPU(c.Chip, c.VNPU, c.Container, c.PIDs...)
	case "address":
		return s.SetAddress(c.Chip, c.Address)
	case "lose":
		return s.Lose(c.Chip, c.Loss)
	case "restore":
		return s.Restore(c.Chip)
	case "break":
		return s.Break(c.Trouble)
	case "mend":
		s.Mend()
		return nil
	case "reboot":
		return s.Reboot(c.Trouble.Chips...)
	case "driver":
		return s.SetDriver(c.Driver)
	case "resets":
		return s.SetResetOutcome(c.Outcome)
	}
	return fmt.Errorf("the simulator knows no command %.40q", c.Verb)
}
