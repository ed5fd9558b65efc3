package builtin

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/npuguard/npuguard/hook"
)

const snapshotName = "snapshot.json"

// NPUSnapshot saves what the driver knows of the group, which the reset is about to erase.
type NPUSnapshot struct{ hook.Base }

type snapshot struct {
	Reset   string         `json:"reset"`
	Node    string         `json:"node"`
	Product hook.Product   `json:"product"`
	Time    time.Time      `json:"time"`
	Chips   []chipSnapshot `json:"chips"`
}

// chipSnapshot has null for what the driver would not say, and the reason in Errors.
type chipSnapshot struct {
	Name      string            `json:"name"`
	LogicID   int               `json:"logic_id"`
	CardID    int               `json:"card_id"`
	DeviceID  int               `json:"device_id"`
	Health    *hook.Health      `json:"health"`
	Codes     []string          `json:"codes"`
	Processes []int             `json:"processes"`
	Booted    *bool             `json:"booted"`
	Errors    map[string]string `json:"errors,omitempty"`
}

// PreReset reads the faulty chip first, and saves after each chip, so a driver that hangs loses only the rest.
func (NPUSnapshot) PreReset(ctx context.Context, call *hook.Call) error {
	r := call.Reset
	chips := []hook.Chip{r.Faulty}
	for _, c := range r.Group {
		if c.ID != r.Faulty.ID {
			chips = append(chips, c)
		}
	}
	s := snapshot{Reset: r.ID, Node: r.Node, Product: r.Product, Time: call.Clock.Now().UTC()}
	for _, c := range chips {
		read := readChip(ctx, call.Driver, c)
		s.Chips = append(s.Chips, read)
		// The line first: it reaches the journal even if the file cannot be written.
		if err := json.NewEncoder(call.Output).Encode(read); err != nil {
			return err
		}
		data, err := json.MarshalIndent(s, "", "  ")
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(call.OutputDir, snapshotName), append(data, '\n'), 0o640); err != nil {
			return fmt.Errorf("save the snapshot: %w", err)
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	return nil
}

func readChip(ctx context.Context, d hook.Driver, c hook.Chip) chipSnapshot {
	s := chipSnapshot{Name: c.Name, LogicID: c.LogicID, CardID: c.CardID, DeviceID: c.DeviceID, Errors: map[string]string{}}
	answered := func(field string, err error) bool {
		if err != nil {
			s.Errors[field] = err.Error()
		}
		return err == nil
	}
	if codes, err := d.Codes(ctx, c.ID); answered("codes", err) {
		s.Codes = codeNames(codes)
	}
	if health, err := d.Health(ctx, c.ID); answered("health", err) {
		s.Health = &health
	}
	if pids, err := d.Processes(ctx, c.ID); answered("processes", err) {
		s.Processes = append([]int{}, pids...)
	}
	if booted, err := d.Booted(ctx, c.ID); answered("booted", err) {
		s.Booted = &booted
	}
	return s
}
