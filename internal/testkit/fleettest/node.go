package fleettest

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/npuguard/npuguard/internal/model/fact"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/outage"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/model/stamp"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	upgrader "github.com/npuguard/npuguard/services/upgrader/core"
)

// node is a [Node] that runs. Whatever happens to it is an event, after which it settles.
type node struct {
	*Node
	fleet Fleet
	index int

	now    stamp.Stamp
	age    time.Duration
	events []event       // by time, and then in the order in which they were planned
	wake   time.Duration // the age at which the upgrader next has something to do

	upgrader     *upgrader.Upgrader
	sources      map[role.Role]*source
	checkpointed time.Duration // an age
	checkpointAt uint64        // a sequence

	inventory *pb.Inventory
	chips     [Chips]chip
	queue     queue
	repair    *repair // nil if there is none
	review    bool    // what keeps some chip out may have changed
	told      told
	resets    int
}

type event struct {
	at time.Duration
	do func()
}

// source numbers the facts of one service.
type source struct {
	epoch  string
	serial uint64
}

// stream names one of a node's sources of chance. They are apart, so that what a policy does to one moves no other.
type stream uint64

const (
	ofNames stream = iota
	ofNoise
	ofStrikes
	ofJobs
	ofChip // and one more for each chip
)

func (n *node) chance(s stream) *rand.Rand {
	return rand.New(rand.NewPCG(n.fleet.Seed, uint64(n.index)<<8|uint64(s)))
}

// exponential draws the wait for something that comes by chance.
func exponential(r *rand.Rand, mean time.Duration) time.Duration {
	return time.Duration(r.ExpFloat64() * float64(mean))
}

func token(r *rand.Rand) string { return fmt.Sprintf("%016X%010X", r.Uint64(), r.Uint64()>>24) }

func boot(f Fleet, index int) *node {
	n := &node{Node: &Node{Name: Name(index)}, fleet: f, index: index, upgrader: upgrader.Restore(nil), sources: map[role.Role]*source{}}
	names := n.chance(ofNames)
	n.StoreID, n.now = token(names), stamp.Stamp{Boot: token(names), Uptime: time.Hour, Wall: f.From()}
	for _, r := range append(role.Services(), role.Operator) {
		n.sources[r] = &source{epoch: token(names)}
	}
	n.inventory = inventory()
	n.publish(&pb.Fact{Body: &pb.Fact_Policy{Policy: f.Policy}})
	n.publish(&pb.Fact{Body: &pb.Fact_Inventory{Inventory: n.inventory}})
	n.publish(&pb.Fact{Body: &pb.Fact_Blindness{Blindness: &pb.Blindness{}}})
	n.readParts()
	n.read(allChips()...)
	n.publish(&pb.Fact{Body: &pb.Fact_Adoption{Adoption: &pb.Adoption{}}})
	n.tellUsage()
	n.tellVerdict(true)
	n.Resetter, n.told.resetter = &pb.ResetterState{}, &pb.Outages{}
	n.checkpoint()
	n.queue.chance = n.chance(ofJobs)
	n.planFaults()
	n.settle()
	return n
}

func allChips() (ids []uint32) {
	for id := range uint32(Chips) {
		ids = append(ids, id)
	}
	return ids
}

func inventory() *pb.Inventory {
	inv := &pb.Inventory{
		Product: pb.Product_PRODUCT_A2, DriverType: "Ascend910B", ChipModel: "910B3", NamePrefix: "Ascend910", Resource: "huawei.com/Ascend910",
		AiCores: 20, MemoryMib: 65536, DriverVersion: "25.0.0", SuperPodId: -2, ServerIndex: -2, HasNetwork: true, BootTimeoutSeconds: 180,
	}
	for _, id := range allChips() {
		inv.Chips = append(inv.Chips, &pb.Chip{
			Id: id, Name: npu.ChipID(id).Name(inv.GetNamePrefix()), LogicId: int32(id), CardId: int32(id),
			Ip: fmt.Sprint("127.0.1.", id+1), ResetGroup: allChips(), ResetTarget: id,
		})
	}
	return inv
}

// publish adds a fact to the journal, and after it what the upgrader decides of it.
func (n *node) publish(f *pb.Fact) {
	if f.GetFaults() != nil { // the bulk, which is spared the search of the table
		n.publishAs(role.Detector, "fault.observed", f)
		return
	}
	kind := fact.KindOf(f)
	n.publishAs(kind.From[0], kind.Subject, f)
}

func (n *node) publishAs(from role.Role, subject string, f *pb.Fact) {
	s := n.sources[from]
	s.serial++
	f.Node, f.Source, f.Id, f.Stamp = n.Name, string(from), s.epoch+"-"+strconv.FormatUint(s.serial, 10), n.now.Proto()
	if from != role.Operator { // who has no saved state
		f.Epoch, f.Serial = s.epoch, s.serial
	}
	n.Journal = append(n.Journal, &pb.JournalEntry{Sequence: n.sequence() + 1, Subject: subject, Fact: f})
	for _, decided := range n.upgrader.Apply(f).Facts {
		n.review = true
		if decided.GetEscalated().GetReason().GetLevel() == pb.Level_LEVEL_MANUALLY_SEPARATE_NPU {
			n.book(Cost{Isolations: 1})
		}
		n.publish(decided)
	}
}

func (n *node) sequence() uint64 { return uint64(len(n.Journal)) }

func (n *node) after(d time.Duration, do func()) {
	i, _ := slices.BinarySearchFunc(n.events, n.age+d+1, func(e event, at time.Duration) int { return cmp.Compare(e.at, at) })
	n.events = slices.Insert(n.events, i, event{n.age + d, do})
}

func (n *node) run(until time.Duration) {
	for n.age < until {
		next := min(until, n.wake)
		if len(n.events) > 0 {
			next = min(next, n.events[0].at)
		}
		n.bookTime(next - n.age)
		n.now, n.age = n.now.Add(next-n.age), next
		if len(n.events) > 0 && n.events[0].at == n.age {
			do := n.events[0].do
			n.events = slices.Delete(n.events, 0, 1)
			do()
		}
		n.settle()
	}
}

// settle lets the node's services, and the world outside, answer what has just happened.
func (n *node) settle() {
	due, next := n.upgrader.Due(n.now)
	for ; len(due) > 0; due, next = n.upgrader.Due(n.now) {
		n.read(uint32(due[0]))
	}
	n.followHealth()
	if again := n.age-n.told.at >= outage.Every; again || n.review {
		n.tellVerdict(again)
	}
	n.tendRepair()
	n.tendQueue()
	every := n.upgrader.CheckpointEvery()
	if n.age-n.checkpointed >= every || n.sequence()-n.checkpointAt >= upgrader.CheckpointEntries {
		n.checkpoint()
	}
	if n.wake = min(n.checkpointed+every, n.told.at+outage.Every); next > 0 {
		n.wake = min(n.wake, n.age+next)
	}
}

func (n *node) checkpoint() {
	n.checkpointed, n.checkpointAt = n.age, n.sequence()
	n.publish(&pb.Fact{Body: &pb.Fact_Checkpoint{Checkpoint: &pb.Checkpoint{State: n.upgrader.State(), StoreId: n.StoreID, Sequence: n.sequence()}}})
}
