package worker

import (
	"bytes"
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"

	"github.com/npuguard/npuguard/internal/driver/call"
	"github.com/npuguard/npuguard/internal/host/clock"
	"github.com/npuguard/npuguard/internal/model/product"
)

// memory is a survey on disk. A chip that is down cannot say which it is, so a process
// that starts then could not reset or rescan it without this.
type memory struct {
	// Boot is the boot in which it holds: cards may be moved while a node is off.
	Boot   string
	Survey *survey
}

func (d *Driver) memoryFile() string {
	return filepath.Join(filepath.Dir(d.config.StateDir.ResetLock()), "chips.json")
}

func bootID() (string, error) {
	c, err := clock.Open()
	if err != nil {
		return "", err
	}
	return c.Now().Boot, nil
}

// recall returns the survey that any process last made, or nil.
func (d *Driver) recall() (_ *survey, thisBoot bool) {
	var m memory
	data, _ := os.ReadFile(d.memoryFile()) // whatever is wrong with it, the next survey replaces it
	boot, err := bootID()
	if err != nil || json.Unmarshal(data, &m) != nil {
		return nil, false
	}
	return m.Survey, m.Boot == boot
}

func (d *Driver) remember(s *survey) error {
	if d.config.ReadOnly {
		return nil
	}
	boot, err := bootID()
	if err != nil {
		return err
	}
	data, err := json.Marshal(memory{boot, s})
	if err != nil {
		return err
	}
	if old, _ := os.ReadFile(d.memoryFile()); bytes.Equal(old, data) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(d.memoryFile()), 0o755); err != nil {
		return err
	}
	return renameio.WriteFile(d.memoryFile(), data, 0o644)
}

// fillFrom adds what an earlier survey knew and this one could not learn. If the two
// disagree on any chip, the hardware has been renumbered and nothing is taken.
func (s *survey) fillFrom(earlier *survey) {
	if earlier == nil || slices.ContainsFunc(earlier.Chips, s.contradicts) {
		return
	}
	for _, old := range earlier.Chips {
		i := slices.IndexFunc(s.Chips, func(c product.Chip) bool { return c.ID == old.ID })
		if i < 0 {
			old.VNPUsStale = old.VNPUs > 0
			s.Chips = append(s.Chips, old)
			continue
		}
		c := &s.Chips[i]
		if c.Brother == product.UnknownBrother {
			c.Brother = old.Brother
		}
		fillVNPUs(c, old, s.answered[c.ID])
		c.ProductType = cmp.Or(c.ProductType, old.ProductType)
		c.NUMA, c.Mainboard = cmp.Or(c.NUMA, old.NUMA), cmp.Or(c.Mainboard, old.Mainboard)
	}
	s.fillAddressesFrom(earlier)
	s.Version, s.MemoryMiB = cmp.Or(s.Version, earlier.Version), cmp.Or(s.MemoryMiB, earlier.MemoryMiB)
}

// fillAddressesFrom keeps the network addresses that could not be read. Those are set for a
// slot, so they outlast a reboot. A blank one would go into the rank tables of jobs.
func (s *survey) fillAddressesFrom(earlier *survey) {
	if earlier == nil || slices.ContainsFunc(earlier.Chips, s.contradicts) {
		return
	}
	for i := range s.Chips {
		c, answered := &s.Chips[i], s.answered[s.Chips[i].ID]
		old, _ := earlier.chip(c.ID)
		if answered != nil && !answered[call.Address] && old.IP != "" {
			c.IP, answered[call.Address] = old.IP, true
		}
		if !answered[call.SuperPod] {
			c.SuperDeviceID = cmp.Or(c.SuperDeviceID, old.SuperDeviceID)
		}
	}
	if s.SuperPod == noAnswer {
		s.SuperPod, s.Server, s.Rack = earlier.SuperPod, earlier.Server, earlier.Rack
	}
}

func (s *survey) contradicts(old product.Chip) bool {
	return slices.ContainsFunc(s.Chips, func(c product.Chip) bool {
		same := c.ID == old.ID
		return same != (c.Logic == old.Logic) || same != (c.Card == old.Card && c.Device == old.Device) ||
			same && (c.Model != old.Model || c.Board != old.Board)
	})
}
