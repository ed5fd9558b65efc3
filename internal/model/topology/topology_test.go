package topology_test

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"path"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/topology"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const none = 0xFFFFFFFF

// eid spells out an EID of which bytes 5 to 7 and 12 to 15 are given, as in "020500.00000001".
func eid(short string) topology.EID {
	whole, err := hex.DecodeString("0000000000" + strings.Replace(short, ".", "00100000", 1))
	if err != nil {
		panic(err)
	}
	return topology.EID(whole)
}

// devices takes the EIDs of each, with spaces between them.
func devices(lists ...string) (all []topology.Device) {
	for _, list := range lists {
		var d topology.Device
		for short := range strings.FieldsSeq(list) {
			d = append(d, eid(short))
		}
		all = append(all, d)
	}
	return all
}

// onBoards are the devices of a chip of a pod or a server. Byte 5 is the die and the port, and byte 6 the function.
func onBoards() []topology.Device {
	return devices(
		"48fec0.00000000", // UBoE, with no address
		"010200.00000001 3f0200.00000002 3f0200.00000003", // die 0, function 2, with two group EIDs
		"410200.00000004 7f0200.00000005",                 // die 1, function 2
		"020500.00000006 3f0500.00000007 088500.00000008", // die 0, function 5
		"3f8300.00000009", // die 0, function 3, under a top bit that is no part of it
		"440680.0000000a 7f0680.0000000b 470680.0000000c", // die 1, function 6, with one bit of the UBoE mark
		"48fec0.00000000 48c6c0.33640700",                 // UBoE, with an address in the second place
	)
}

// onCards are those of a chip on a four-chip card.
func onCards() []topology.Device {
	return devices(
		"000000.00000009 000000.0000040a", // port 1 of each die; the last bytes 9 and 10 are in planes 0 and 1
		"000020.00000009 000200.00000009", // the lowest and the highest bit of another function
		"000000.00000809 000000.00000048", // not between chips; port 9
		"00041f.000000b7 000000.000004b5", // port 6 of each die; 183 and 181 are in planes 1 and 0
		"000000.00000091 000000.00000090", // port 2; 145 is in neither range, and 144 in plane 1
	)
}

func host() topology.Host {
	ips := func(list ...string) (all []netip.Addr) {
		for _, ip := range list {
			all = append(all, netip.MustParseAddr(ip))
		}
		return all
	}
	return topology.Host{
		NICs:      topology.NICMap{1: {"gone", "local", "four", "six"}, 6: {"six", "four"}, 9: {"six"}, 2: {"local"}},
		Addresses: map[string][]netip.Addr{"local": ips("127.0.0.1", "169.254.0.1", "fe80::1"), "four": ips("192.0.2.4", "192.0.2.5"), "six": ips("fe80::2", "2001:db8::6")},
		Wiring:    topology.Wiring{1: {"1/7", "0/3", "1/8"}, 6: {"0/8"}},
	}
}

func describe(earlier *pb.Inventory, f topology.Fabric, h topology.Host, id npu.ChipID, e topology.Endpoints) *pb.Inventory {
	inventory := &pb.Inventory{Chips: []*pb.Chip{{Id: uint32(id), LogicId: 30}}}
	f.Chips = map[npu.ChipID]topology.Endpoints{id: e}
	topology.Describe(inventory, earlier, f, h)
	return inventory
}

// expect compares the kind of node, then each address of the first chip, then each gap.
func expect(t *testing.T, inventory *pb.Inventory, want ...string) {
	t.Helper()
	got := []string{strings.TrimSpace(inventory.GetTopology().GetKind() + " " + strings.TrimPrefix(inventory.GetTopologyFile(), "/usr/local/Ascend/driver/topo/950/") + " " + inventory.GetCardType())}
	for _, l := range inventory.GetChips()[0].GetLevels() {
		for _, a := range l.GetAddresses() {
			address := strings.Replace(strings.TrimPrefix(a.GetAddress(), "0000000000"), "00100000", ".", 1)
			got = append(got, fmt.Sprint(l.GetLevel(), " ", l.GetNetwork(), " ", cmp.Or(l.GetInstance(), "node"), " ", a.GetType(), " ", address, " ", a.GetPorts(), " ", a.GetPlane()))
		}
	}
	for _, gap := range inventory.GetTopology().GetGaps() {
		got = append(got, map[bool]string{true: "spares ", false: "lacks "}[gap.GetHarmless()]+topology.Lack(words.Lang{}, gap))
	}
	if inventory.GetChips()[0].GetLevelsPending() {
		got = append(got, "pending")
	}
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func node(mainboard, podType, id, size uint32) topology.Fabric {
	return topology.Fabric{Board: 0x28, Mainboard: mainboard, Pod: &topology.SuperPod{ID: id, Server: 1, Rack: 4, Type: podType, Size: size}}
}

const (
	four = "3 ROCE CLUSTER1 IPV4 192.0.2.4 [d2h] CLUSTER"
	six  = "3 ROCE CLUSTER1 IPV6 2001:db8::6 [d2h] CLUSTER"
	uboe = "2 UBOE CLUSTER1 IPV4 198.51.100.7 [1/8] CLUSTER"
)

func TestEachKindOfNode(t *testing.T) {
	const alone, alone2 = "0 UB node EID 440680.0000000a [1/4] 1", "0 UB node EID 470680.0000000c [1/7] 1"
	const high, high2 = "0 UB 3_1 EID 440680.0000000a [1/4] 1", "0 UB 3_1 EID 470680.0000000c [1/7] 1"
	const low, low2 = "0 UB 3_1 EID 020500.00000006 [0/2] 0", "0 UB 3_1 EID 088500.00000008 [0/8] 0"
	const across = "1 UB 3 EID 3f8300.00000009 [0/1 0/2 0/3 0/4 0/5 0/6 0/7 0/8] 0"
	inPod := node(0x03, 1, 3, 64).Pod
	for name, c := range map[string]struct {
		fabric topology.Fabric
		chip   npu.ChipID
		want   []string
	}{
		"pod, low chip": {node(0x03, 1, 3, 64), 9, []string{
			"pod atlas_950_1.json", low, low2, "1 UB 3 EID 7f0200.00000005 [1/0 1/1 1/2 1/3 1/5 1/6] 0", "1 UB 3 EID 3f0200.00000003 [0/1 0/2] 1", four,
		}},
		"pod of type 2, high chip": {node(0x07, 2, 3, 64), 6, []string{
			"pod atlas_950_2.json", high, high2, "1 UB 3 EID 3f0200.00000003 [0/0 0/1 0/2 0/3 0/4 0/5] 0", "1 UB 3 EID 7f0200.00000005 [1/1 1/2] 1", six,
		}},
		"pod whose mainboard has 16 slots": {node(0x44, 1, 3, 64), 6, []string{"pod atlas_950_1.json", low, low2, six}},
		"pod whose mainboard has 4":        {node(0x48, 1, 3, 64), 3, []string{"pod atlas_950_1.json", high, high2, "lacks level 3 (ROCE) of chip 3: the NIC map names no NIC"}},
		"super server":                     {node(0x25, 0, 3, 64), 1, []string{"super server atlas_850_1.json", high, high2, across, uboe, four}},
		"super server of the other board":  {node(0x27, 0, 3, 64), 6, []string{"super server atlas_850_1.json", high, high2, across, uboe, six}},
		"super server with no level 1":     {node(0x03, 0, 3, 64), 1, []string{"super server atlas_850_1.json", high, high2, uboe, four}},
		"server with no super pod id":      {node(0x25, 0, none, 64), 1, []string{"server atlas_850_1.json", alone, alone2, uboe, four}},
		"server with no super pod size": {node(0x25, 0, 3, none), 2, []string{
			"server atlas_850_1.json", alone, alone2, uboe, "lacks level 3 (ROCE) of chip 2: no NIC that the map names has an address",
		}},
		"server of type 3": {node(0x44, 3, 3, 16), 9, []string{"server atlas_850_2.json", alone, alone2, uboe, six}},
		"server of type 4": {node(0x46, 4, 3, 32), 5, []string{"server atlas_850_3.json", alone, alone2, uboe, four}},
		"one-chip card":    {topology.Fabric{Board: 0x1A, Mainboard: 0x68, Pod: inPod}, 1, []string{"one-chip card atlas_350_1.json 300I-Atlas350", four}},
		"four-chip card": {topology.Fabric{Board: 0x1C, Mainboard: 0x6C}, 1, []string{
			"four-chip card atlas_350_3.json 300I-Atlas350-4p",
			"0 UB node EID 000000.00000009 [0/1 0/3] 0", "0 UB node EID 000000.0000040a [1/1 1/7 1/8] 1",
			"0 UB node EID 00041f.000000b7 [0/6 0/3] 1", "0 UB node EID 000000.000004b5 [1/6 1/7 1/8] 0",
			"0 UB node EID 000000.00000091 [0/2 0/3] 0", "0 UB node EID 000000.00000090 [0/2 0/3] 1", four,
		}},
		"a card's mainboard under another board": {node(0x6C, 0, none, none), 1, []string{"server atlas_850_1.json", alone, alone2, uboe, four}},
		"a type yet to come":                     {node(0x03, 5, 3, 64), 1, []string{"", four, "lacks levels of chip 1: npuguard does not know this kind of node"}},
		"no super pod":                           {topology.Fabric{Board: 0x1A, Mainboard: 0x6B}, 1, []string{"", four, "lacks levels of chip 1: npuguard does not know this kind of node"}},
	} {
		t.Run(name, func(t *testing.T) {
			e := topology.Endpoints{Devices: onBoards()}
			if c.fabric.OnCards() {
				e.Devices = onCards()
			}
			expect(t, describe(nil, c.fabric, host(), c.chip, e), c.want...)
		})
	}
}

func TestWhatCannotBeReadStaysAsItWas(t *testing.T) {
	const kind, inside = "server atlas_850_1.json", "0 UB node EID 440600.00000001 [1/4] 1"
	const unread = " of chip 1: the EIDs cannot be read: busy"
	f, good, busy := node(0x20, 0, none, none), topology.Endpoints{Devices: devices("440600.00000001", "48c6c0.33640700")}, topology.Endpoints{Unread: "busy"}

	now := describe(nil, topology.Fabric{Unread: "busy"}, host(), 1, busy)
	expect(t, now, "", "lacks levels of chip 1: the kind of node cannot be read: busy", "pending")
	for range 2 {
		now = describe(now, f, host(), 1, busy)
		expect(t, now, kind, four, "lacks level 0 (UB)"+unread, "lacks level 2 (UBOE)"+unread, "pending")
	}
	expect(t, describe(now, f, host(), 1, topology.Endpoints{Unread: "busy", Unsupported: true}), kind, four, "lacks level 0 (UB)"+unread, "lacks level 2 (UBOE)"+unread)

	// A chip that has only just booted lists no EID.
	const empty = " of chip 1: the driver lists no EID"
	expect(t, describe(nil, f, host(), 1, topology.Endpoints{}), kind, four, "lacks level 0 (UB)"+empty, "lacks level 2 (UBOE)"+empty, "pending")

	// A wait that has been given up does not begin again, and its cause is still told.
	givenUp := describe(nil, topology.Fabric{Unread: "busy"}, host(), 1, busy)
	givenUp.Chips[0].LevelsPending, now.Chips[0].LevelsPending = false, false
	expect(t, describe(givenUp, topology.Fabric{Unread: "busy"}, host(), 1, busy), "", "lacks levels of chip 1: the kind of node cannot be read: busy")
	expect(t, describe(now, f, host(), 1, busy), kind, four, "lacks level 0 (UB)"+unread, "lacks level 2 (UBOE)"+unread)

	known, unlisted := describe(now, f, host(), 1, good), host()
	unlisted.Addresses, unlisted.Unread = nil, "no netlink"
	for _, now := range []*pb.Inventory{
		known, describe(known, f, host(), 1, busy), describe(known, f, host(), 1, topology.Endpoints{}),
		describe(known, topology.Fabric{Unread: "busy"}, host(), 1, busy), describe(known, f, unlisted, 1, good),
	} {
		expect(t, now, kind, inside, uboe, four)
	}

	// An answer is believed, and the levels of another kind of node are not kept.
	unset := topology.Endpoints{Devices: devices("440600.00000001", "48fec0.00000000")}
	expect(t, describe(known, f, host(), 1, unset), kind, inside, four, "spares level 2 (UBOE) of chip 1: no UBoE address is set")
	expect(t, describe(known, f, topology.Host{}, 1, unset), kind, inside,
		"lacks level 2 (UBOE) of chip 1: no UBoE address is set", "lacks level 3 (ROCE) of chip 1: there is no NIC map")
	expect(t, describe(known, node(0x20, 1, 3, 64), host(), 1, busy), "pod atlas_950_1.json", four, "lacks level 0 (UB)"+unread, "pending")
	expect(t, describe(known, topology.Fabric{Board: 0x1B, Mainboard: 0x68}, host(), 1, busy), "one-chip card atlas_350_1.json 300I-Atlas350", four)
}

func TestAnyEIDsStayWithinTheBound(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	for _, f := range []topology.Fabric{node(0x03, 1, 3, 64), node(0x25, 0, 3, 64), {Board: 0x1A, Mainboard: 0x6C}} {
		inventory := &pb.Inventory{}
		f.Chips = map[npu.ChipID]topology.Endpoints{}
		for id := range npu.MaxChipID {
			e := topology.Endpoints{Devices: []topology.Device{make(topology.Device, 32), make(topology.Device, 32)}}
			for i := range 32 {
				_, _ = random.Read(e.Devices[0][i][:])
			}
			if id%8 == 0 {
				e.Unread = strings.Repeat(fmt.Sprint(id), 1000)
			}
			f.Chips[id], inventory.Chips = e, append(inventory.Chips, &pb.Chip{Id: uint32(id)})
		}
		before := proto.Size(inventory)
		topology.Describe(inventory, nil, f, host())
		if added := proto.Size(inventory) - before; added < topology.MaxBytes*9/10 || added > topology.MaxBytes*5/4 {
			t.Errorf("%s: %d bytes were added", path.Base(inventory.GetTopologyFile()), added)
		}
	}
}
