package simulator

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/npuguard/npuguard/internal/driver/call"
	"github.com/npuguard/npuguard/internal/model/npu"
)

// A chip's vNPUs have the ids from firstVNPU + vnpusPerChip × its physical id.
const firstVNPU, vnpusPerChip = 100, 16

// VNPU is a virtual NPU.
type VNPU struct {
	ID       uint32 `json:"id"`
	Template string `json:"template"`
	Group    uint32 `json:"group"`
	// Container says that the driver has it in a container.
	Container bool `json:"container,omitempty"`
	// Openers have its device file open. The library lists none of them among the chip's processes.
	Openers []int32 `json:"openers,omitempty"`
}

func (v VNPU) used() bool { return v.Container || len(v.Openers) > 0 }

// cores are the two digits after "vir".
func (v VNPU) cores() int64 {
	n, _ := strconv.ParseInt(v.Template[3:5], 10, 64)
	return n
}

// templates lists those of this hardware, the smallest first.
func (s *Simulator) templates() []string {
	switch s.config.Hardware {
	case Ascend310P, Duo:
		return []string{"vir01", "vir02", "vir02_1c", "vir04", "vir04_3c", "vir04_3c_ndvpp", "vir04_4c_dvpp"}
	case Ascend910:
		return []string{"vir02", "vir04", "vir08", "vir16"}
	case A2, A2x16, A2Cards:
		return []string{"vir03_1c_8g", "vir05_1c_8g", "vir05_1c_16g", "vir06_1c_16g", "vir10_3c_16g", "vir10_3c_16g_nm", "vir10_4c_16g_m", "vir10_3c_32g", "vir12_3c_32g"}
	case A3, A3NoBrother:
		return []string{"vir05_1c_16g", "vir06_1c_16g", "vir10_3c_32g", "vir12_3c_32g"}
	default:
		return nil
	}
}

// splits reports whether the chips can be split into vNPUs.
func (s *Simulator) splits() bool { return len(s.templates()) > 0 }

func (c *chip) vnpu(id uint32) int {
	return slices.IndexFunc(c.vnpus, func(v VNPU) bool { return v.ID == id })
}

func (c *chip) vnpuOpeners(id uint32) []int32 {
	if i := c.vnpu(id); i >= 0 {
		return c.vnpus[i].Openers
	}
	return nil
}

// groupFor finds the first group with room. A 310P has four of two cores each, of which a larger vNPU
// takes two whole. Any other chip is one group.
func (s *Simulator) groupFor(c *chip, cores int64) (_ uint32, found bool) {
	size := s.build.aiCores
	if s.config.Hardware == Ascend310P || s.config.Hardware == Duo {
		size = 2
	}
	taken := make([]int64, s.build.aiCores/size)
	for _, v := range c.vnpus {
		for group, left := v.Group, v.cores(); left > 0; group, left = group+1, left-size {
			taken[group] += min(left, size)
		}
	}
	span := int((cores + size - 1) / size)
	for group := 0; group+span <= len(taken); group += span {
		if slices.Max(taken[group:group+span])+min(cores, size) <= size {
			return uint32(group), true
		}
	}
	return 0, false
}

// create refuses in two ways at once: as the library does, and in words.
func (s *Simulator) create(c *chip, template string) (VNPU, call.Status, error) {
	v := VNPU{ID: firstVNPU + vnpusPerChip*uint32(c.id), Template: template}
	if !s.splits() {
		return v, call.Unsupported, fmt.Errorf("%s chips have no vNPUs", s.config.Hardware)
	}
	if err := oneOf(template, s.templates()...); err != nil {
		return v, call.BadParameter, err
	}
	if len(c.pids)+len(c.openers) > 0 {
		return v, call.Occupied, fmt.Errorf("chip %d is in use as a whole", c.id)
	}
	var fits bool
	if v.Group, fits = s.groupFor(c, v.cores()); !fits {
		return v, call.Occupied, fmt.Errorf("chip %d has no room for a %s among its %d AI cores", c.id, template, s.build.aiCores)
	}
	for c.vnpu(v.ID) >= 0 {
		v.ID++
	}
	c.vnpus = append(c.vnpus, v)
	slices.SortFunc(c.vnpus, func(a, b VNPU) int { return cmp.Compare(a.ID, b.ID) })
	return v, call.OK, nil
}

func (c *chip) destroy(id uint32) (call.Status, error) {
	meant := func(v VNPU) bool { return v.ID == id || id == call.EveryVNPU }
	switch {
	case id != call.EveryVNPU && c.vnpu(id) < 0:
		return call.BadParameter, c.lacks(id)
	case slices.ContainsFunc(c.vnpus, func(v VNPU) bool { return meant(v) && v.used() }):
		return call.Occupied, fmt.Errorf("chip %d has a vNPU in use", c.id)
	}
	c.vnpus = slices.DeleteFunc(c.vnpus, meant)
	return call.OK, nil
}

func (c *chip) lacks(id uint32) error { return fmt.Errorf("chip %d has no vNPU %d", c.id, id) }

func (s *Simulator) askVNPUs(r call.Request, c *chip) call.Result {
	switch r.Func {
	case call.VNPU:
		i := c.vnpu(uint32(r.Arg))
		if i < 0 {
			return failed(call.BadParameter)
		}
		return call.Result{Values: []int64{bit(c.vnpus[i].Container), int64(c.vnpus[i].Group)}, Text: c.vnpus[i].Template}
	case call.CreateVNPU:
		v, status, _ := s.create(c, r.Text)
		return call.Result{Status: status, Values: []int64{int64(v.ID), int64(v.Group)}}
	case call.DestroyVNPU:
		status, _ := c.destroy(uint32(r.Arg))
		return failed(status)
	default:
		totals := []int64{s.build.aiCores}
		for _, v := range c.vnpus {
			totals = append(totals, int64(v.ID))
		}
		return values(totals...)
	}
}

func bit(set bool) int64 {
	if set {
		return 1
	}
	return 0
}

// CreateVNPU makes one as npu-smi does, and returns its id: the lowest that is free from 100 + 16 × the chip's.
func (s *Simulator) CreateVNPU(id npu.ChipID, template string) (vnpu uint32, err error) {
	err = s.onChip(id, func(c *chip) error {
		v, _, err := s.create(c, template)
		vnpu = v.ID
		return err
	})
	return vnpu, err
}

// DestroyVNPU destroys one that is not in use, as npu-smi does.
func (s *Simulator) DestroyVNPU(id npu.ChipID, vnpu uint32) error {
	return s.onChip(id, func(c *chip) error {
		_, err := c.destroy(vnpu)
		return err
	})
}

// UseVNPU says whether a container has a vNPU, and which processes have its device file open. With neither it is idle.
func (s *Simulator) UseVNPU(id npu.ChipID, vnpu uint32, container bool, pids ...int32) error {
	if len(pids) > MaxProcesses {
		return fmt.Errorf("a vNPU has at most %d processes, not %d", MaxProcesses, len(pids))
	}
	return s.onChip(id, func(c *chip) error {
		i := c.vnpu(vnpu)
		if i < 0 {
			return c.lacks(vnpu)
		}
		c.vnpus[i].Container, c.vnpus[i].Openers = container, slices.Clone(pids)
		return nil
	})
}

// Split replaces the chip's vNPUs with that many of the smallest template. With 0 it is whole.
func (s *Simulator) Split(id npu.ChipID, count int) error {
	switch {
	case !s.splits():
		return fmt.Errorf("%s chips have no vNPUs", s.config.Hardware)
	case count < 0:
		return fmt.Errorf("a chip cannot have %d vNPUs", count)
	}
	return s.onChip(id, func(c *chip) error {
		fresh := &chip{id: c.id}
		for range count {
			if _, _, err := s.create(fresh, s.templates()[0]); err != nil {
				return err
			}
		}
		c.vnpus = fresh.vnpus
		return nil
	})
}

func (s *Simulator) presetVNPUs() error {
	for id, templates := range s.config.VNPUs {
		for _, template := range templates {
			if _, err := s.CreateVNPU(id, template); err != nil {
				return err
			}
		}
	}
	return nil
}
