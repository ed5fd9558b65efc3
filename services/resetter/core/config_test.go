package core_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/npuguard/npuguard/services/resetter/core"
)

func TestASettingOutOfRangeIsRefusedByName(t *testing.T) {
	if err := core.Defaults().Check(); err != nil {
		t.Fatal(err)
	}
	for want, spoil := range map[string]func(*core.Config){
		"--reset-idle-wait=0s":         func(c *core.Config) { c.IdleWait = 0 },
		"--reset-idle-wait=25h":        func(c *core.Config) { c.IdleWait = 25 * time.Hour },
		"--reset-boot-timeout=-1s":     func(c *core.Config) { c.BootTimeout = -time.Second },
		"--reset-budget=0":             func(c *core.Config) { c.Budget = 0 },
		"--reset-budget=101":           func(c *core.Config) { c.Budget = 101 },
		"--reset-budget-per-node=-1":   func(c *core.Config) { c.NodeBudget = -1 },
		"--reset-budget-window=0s":     func(c *core.Config) { c.Window = 0 },
		"--reset-budget-window=721h0m": func(c *core.Config) { c.Window = 721 * time.Hour },
	} {
		c := core.Defaults()
		spoil(&c)
		if err := c.Check(); !errors.Is(err, core.ErrRange) || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want a refusal of %s", err, want)
		}
	}
}
