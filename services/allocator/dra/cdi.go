package dra

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"tags.cncf.io/container-device-interface/pkg/cdi"
	specs "tags.cncf.io/container-device-interface/specs-go"

	"github.com/npuguard/npuguard/internal/model/pick"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
	"github.com/npuguard/npuguard/services/allocator/access"
	"github.com/npuguard/npuguard/services/allocator/core"
)

const (
	cdiVendor, cdiClass = "ascend.com", "npu"
	cdiKind             = cdiVendor + "/" + cdiClass
	// A claim's file has the same name under both drivers, but for its end.
	ourFormat, huaweisFormat = ".json", ".yaml"
)

// cdiDevice is never used again, since runtimes cache devices by name, and refuse one that two files define.
func cdiDevice(uid string, chip uint32) string { return uid + "-" + strconv.Itoa(int(chip)) }

func fileName(uid, format string) string {
	return cdi.GenerateTransientSpecName(cdiVendor, cdiClass, uid) + format
}

func (f *front) hasFile(uid, format string) bool {
	_, err := os.Stat(filepath.Join(f.CDIDir, fileName(uid, format)))
	return err == nil
}

// filed returns the UIDs of the claims that have a file.
func (f *front) filed() (uids []string, err error) {
	entries, err := os.ReadDir(f.CDIDir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w (see --cdi-dir)", err)
	}
	for _, e := range entries {
		format := filepath.Ext(e.Name())
		uid, ours := strings.CutPrefix(strings.TrimSuffix(e.Name(), format), fileName("", ""))
		if ours && (format == ourFormat || format == huaweisFormat) {
			uids = append(uids, uid)
		}
	}
	return pick.Distinct(uids), nil
}

func (f *front) removeFiles(uid string) error {
	return errors.Join(f.cdi.RemoveSpec(fileName(uid, ourFormat)), f.cdi.RemoveSpec(fileName(uid, huaweisFormat)))
}

func (f *front) writeFile(ctx context.Context, c *core.ResourceClaim) error {
	spec, err := f.spec(ctx, c)
	if err == nil {
		err = f.cdi.WriteSpec(spec, fileName(c.GetUid(), ourFormat))
	}
	if err != nil {
		return fmt.Errorf("write the claim's CDI file: %w", err)
	}
	return nil
}

func (f *front) spec(ctx context.Context, c *core.ResourceClaim) (spec *specs.Spec, err error) {
	o, _ := f.Books.ClaimOffer()
	var chips []*pb.Chip
	for _, id := range pick.Ascending(slices.Concat(c.GetChips(), c.GetWatched())) {
		chip := pick.First(o.Inventory.GetChips(), func(chip *pb.Chip) bool { return chip.GetId() == id })
		if chip == nil {
			return nil, fmt.Errorf("the number %d %w", id, core.ErrNoSuchChip)
		}
		chips = append(chips, chip)
	}
	common := access.Common(f.DevDir, o.Inventory)
	if f.DevDir != "" { // otherwise Ascend Docker Runtime adds them
		files, err := access.DriverFiles(f.HostRoot)
		if err != nil {
			return nil, err
		}
		common.Set(files.Variables)
		common.Mounts = files.Mounts
	}
	common.Set(f.Books.Variables(ctx))

	spec = &specs.Spec{Kind: cdiKind, ContainerEdits: edits(common)}
	// kubelet goes on asking for the names that Huawei's driver gave it, also once a reboot has taken that driver's file.
	alias := c.GetInherited() && !f.hasFile(c.GetUid(), huaweisFormat)
	for _, chip := range chips {
		// The last value of a variable wins, so each device has the one that names all the chips.
		own := access.To(f.DevDir, o.Inventory, chips)
		maps.DeleteFunc(own.Variables, func(name, _ string) bool { _, shared := common.Variables[name]; return shared })
		own.Nodes = pick.All(access.To(f.DevDir, o.Inventory, []*pb.Chip{chip}).Nodes, func(n access.Node) bool { return !slices.Contains(common.Nodes, n) })
		spec.Devices = append(spec.Devices, specs.Device{Name: cdiDevice(c.GetUid(), chip.GetId()), ContainerEdits: edits(own)})
		if alias {
			spec.Devices = append(spec.Devices, specs.Device{Name: strconv.Itoa(int(chip.GetId())), ContainerEdits: edits(own)})
		}
	}
	// A runtime ignores a file of a version that it does not know, and containerd 1.7 knows few.
	spec.Version, err = specs.MinimumRequiredVersion(spec)
	return spec, err
}

func edits(e access.Edits) (out specs.ContainerEdits) {
	for _, name := range slices.Sorted(maps.Keys(e.Variables)) {
		out.Env = append(out.Env, name+"="+e.Variables[name])
	}
	for _, n := range e.Nodes {
		out.DeviceNodes = append(out.DeviceNodes, &specs.DeviceNode{Path: n.ContainerPath, HostPath: n.HostPath, Permissions: "rw"})
	}
	for _, m := range e.Mounts {
		mount := &specs.Mount{HostPath: m.HostPath, ContainerPath: m.ContainerPath, Type: "bind", Options: []string{"rbind", "nosuid"}}
		if m.ReadOnly {
			mount.Options = append(mount.Options, "ro")
		}
		out.Mounts = append(out.Mounts, mount)
	}
	return out
}
