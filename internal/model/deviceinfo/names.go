package deviceinfo

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/product"
	"github.com/npuguard/npuguard/internal/model/unit"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// AnnotationNames says with which custom names we wrote the object, so that it can be read after they have changed.
const AnnotationNames = "npuguard.io/names"

// naming is the value of [AnnotationNames]. The zero value is the product's own names.
type naming struct {
	Prefix   string `json:"prefix,omitempty"`
	Replaces string `json:"replaces,omitempty"` // the product's own prefix
}

func namingOf(inventory *pb.Inventory) naming {
	if inventory.GetCustomPrefix() == "" {
		return naming{}
	}
	return naming{inventory.GetCustomPrefix(), inventory.GetNamePrefix()}
}

// OnNode returns the object as it reads on a node.
func (o Object) OnNode(inventory *pb.Inventory) Object {
	o.Node = inventory
	return o
}

// keepNames adds the annotation to a version that follows previous. A node that never had custom names gets none.
func (o Object) keepNames(previous Object, inventory *pb.Inventory) {
	if _, kept := previous.Annotations[AnnotationNames]; kept || inventory.GetCustomPrefix() != "" {
		o.Annotations[AnnotationNames] = compact(namingOf(inventory))
	}
}

// namings are the custom names that an object may hold, in the order in which they are tried.
type namings []naming

func (o Object) namings() namings {
	var written naming
	if json.Unmarshal([]byte(o.Annotations[AnnotationNames]), &written) != nil || !slices.Contains(ownPrefixes(), written.Replaces) {
		return namings{namingOf(o.Node)}
	}
	return namings{written, namingOf(o.Node)}
}

func ownPrefixes() []string { return []string{"Ascend910", "Ascend310P", "Ascend310", "npu"} }

// chipOf reads the name of a chip of any product, or of one of its units, for when the node's own are not known yet.
// The proper name is the product's own for the chip, which alone tells the product.
func (all namings) chipOf(name string) (id npu.ChipID, proper string, ok bool) {
	if id, proper, ok = all.wholeChip(name); ok {
		return id, proper, true
	}
	return namings{}.wholeChip(unit.OwnerName(strings.TrimSpace(name), func(chip string) string {
		_, proper, _ := all.wholeChip(chip)
		return proper
	}))
}

// wholeChip is [namings.chipOf] without the units.
func (all namings) wholeChip(name string) (id npu.ChipID, proper string, ok bool) {
	name = strings.TrimSpace(name)
	for _, n := range all {
		if id, ok := npu.ParseCustomName(n.Prefix, name); ok {
			return id, id.Name(n.Replaces), true
		}
	}
	typed, id, _ := npu.ParseChipName(name)
	if containsFold(product.CardPrefixes(), typed) {
		typed = product.Of(pb.Product_PRODUCT_310P).Prefix
	}
	for _, prefix := range ownPrefixes() {
		if strings.EqualFold(typed, prefix) {
			return id, id.Name(prefix), true
		}
	}
	return 0, "", false
}

// find returns the chip that a name stands for on this node: its present name, the one in our last write, its product's own, or a unit's.
func (all namings) find(health *pb.Health, name string) (npu.ChipID, bool) {
	if id, proper, ok := all.wholeChip(name); ok && proper == id.Name(health.GetInventory().GetNamePrefix()) {
		number := strconv.Itoa(int(id)) // as we would write it: "01" is a slip
		written := slices.ContainsFunc(all, func(n naming) bool { return strings.EqualFold(name, n.Prefix+number) })
		return id, (written || strings.HasSuffix(name, "-"+number)) && npu.FindChip(health, uint32(id)) != nil
	}
	for _, c := range health.GetChips() {
		if strings.EqualFold(c.GetChip().GetName(), name) {
			return npu.ChipID(c.GetChip().GetId()), true
		}
	}
	return unit.Owner(health.GetInventory(), name)
}

// IsolationsOf returns [Object.Isolations] by the node's chips, whatever they were called when we wrote it.
func (o Object) IsolationsOf(health *pb.Health) (ids map[npu.ChipID]string, ours bool) {
	byName, ours := o.Isolations()
	names, ids := o.OnNode(health.GetInventory()).namings(), map[npu.ChipID]string{}
	for name, isolation := range byName {
		if chip, ok := names.find(health, name); ok {
			ids[chip] = isolation
		}
	}
	return ids, ours
}

// listName is a chip's name in the list of isolations and in the reasons. As with the incumbent, it leaves out the kind of card.
func listName(inventory *pb.Inventory, chip *pb.Chip) string {
	if chip.GetResource() == "" {
		return chip.GetName()
	}
	return npu.SlotName(inventory, npu.ChipID(chip.GetId()))
}

// ownName is a chip's name without any naming of the operator's.
func ownName(inventory *pb.Inventory, chip *pb.Chip) string {
	if !product.Renamed(inventory) {
		return chip.GetName()
	}
	return npu.ChipID(chip.GetId()).Name(inventory.GetNamePrefix())
}

// Understood adopts the items that were not understood, and that the node's custom names have since explained.
// It returns nil if there are none. Once we have written the object, their reasons are in its copy of the old ones.
func (o Object) Understood(health *pb.Health) *pb.Adoption {
	inventory := health.GetInventory()
	if inventory.GetCustomPrefix() == "" || len(health.GetUnread()) == 0 {
		return nil
	}
	news, deleted := &pb.Adoption{}, o.DealtWith()
	var listed []string
	var chips []npu.ChipID
	for _, item := range health.GetUnread() {
		name, unlisted := strings.CutSuffix(item, suffixReason)
		id, ok := npu.ParseCustomName(inventory.GetCustomPrefix(), name)
		if !ok || name == id.Name(inventory.GetNamePrefix()) || slices.Contains(deleted, item) {
			continue
		}
		if news.DealtWith, chips = append(news.DealtWith, item), append(chips, id); !unlisted {
			listed = append(listed, name)
		}
	}
	if len(chips) == 0 {
		return nil
	}
	if _, ours := o.Isolations(); ours || o.Data == nil {
		o = Object{Data: map[string]string{KeyIsolated: strings.Join(listed, ","), KeyReasons: o.Data[unreadPrefix+KeyReasons]}}
	}
	found, _ := o.OnNode(inventory).Adoption() // what was wrong with it has been told
	for _, chip := range found.GetChips() {
		if slices.Contains(chips, npu.ChipID(chip.GetChip())) {
			news.Chips = append(news.Chips, chip)
		}
	}
	for _, id := range chips {
		if item := id.Name(inventory.GetNamePrefix()) + suffixReason; slices.Contains(found.GetUnread(), item) {
			news.Unread = append(news.Unread, item)
		}
	}
	return news
}
