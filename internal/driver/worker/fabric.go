package worker

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/npuguard/npuguard/internal/driver/call"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/product"
	"github.com/npuguard/npuguard/internal/model/topology"
)

// maxURMADevices is how many of a chip's the library can be asked about.
const maxURMADevices = 32

// Fabric asks an A5 node's chips where they are in the network. What one does not tell is noted as unread.
func (d *Driver) Fabric(ctx context.Context) topology.Fabric {
	f := topology.Fabric{Unread: "the chips have not been listed"}
	s := d.known.Load()
	if s == nil {
		return f
	}
	type answer struct {
		node      topology.Fabric
		endpoints topology.Endpoints
	}
	chips := map[npu.ChipID]topology.Endpoints{}
	for i, a := range together(s.Chips, func(chip product.Chip) answer {
		p := d.probe(ctx, addressOf(chip), d.config.QueryLimit/4) // the first look at the chips waits for this
		return answer{p.place(chip.Board), p.endpoints()}
	}) {
		if chips[s.Chips[i].ID] = a.endpoints; f.Unread != "" {
			f = a.node
		}
	}
	f.Chips = chips
	return f
}

// place asks what tells the kind of node.
func (p *probe) place(board uint32) topology.Fabric {
	f := topology.Fabric{Board: board}
	if id, err := p.optional(call.MainboardID, 0); err == nil {
		f.Mainboard = uint32(id[0])
	} else if !p.answered[call.MainboardID] {
		return topology.Fabric{Unread: err.Error()}
	}
	if values, err := p.optional(call.SuperPod, 0); err == nil {
		v := pick.As[uint32](values)
		f.Pod = &topology.SuperPod{ID: v[1], Server: v[2], Rack: v[3], Type: v[4], Size: v[5]}
	} else if !p.answered[call.SuperPod] && !f.OnCards() {
		return topology.Fabric{Unread: err.Error()}
	}
	return f
}

// endpoints gives all of a chip's EIDs or none, as a level could be taken from the wrong device of a part.
func (p *probe) endpoints() (e topology.Endpoints) {
	count := p.value(call.URMADevices, 0)
	if count > maxURMADevices {
		p.err = fmt.Errorf("the driver counts %d URMA devices, and the most is %d", count, maxURMADevices)
	}
	for index := int32(0); p.err == nil && index < int32(count); index++ {
		var device topology.Device
		for halves := range slices.Chunk(p.ask(call.EIDs, index).Values, 2) {
			device = append(device, topology.EID(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, uint64(halves[0])), uint64(halves[1]))))
		}
		if len(device) > 0 {
			e.Devices = append(e.Devices, device)
		}
	}
	if p.err != nil {
		return topology.Endpoints{Unread: p.err.Error(), Unsupported: errors.Is(p.err, call.Unsupported)}
	}
	return e
}
