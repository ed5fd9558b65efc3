package rig

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/role"
	"github.com/npuguard/npuguard/internal/testkit/bustest"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// View is a device-info ConfigMap as its consumers read it. It shares no code with the cmwriter.
type View struct {
	Object   *corev1.ConfigMap
	Lists    map[string]string // by what follows the resource: "", "Unhealthy", "Fault" and so on
	Isolated string
	Reasons  map[string][]Reason
	Releases map[string][]Reason
}

// Reason is an entry of UpgradeFaultReason or UpgradeFaultRelease.
type Reason struct {
	Time        int64  `json:"upgrade_time"`
	Code        string `json:"fault_code"`
	Level       string `json:"fault_level"`
	Type        string `json:"upgrade_type"`
	ReleaseTime int64  `json:"release_time"`
	ReleaseType string `json:"release_type"`
}

// ReadView parses the object, and checks its CheckCode as ClusterD does.
func ReadView(cm *corev1.ConfigMap) (View, error) {
	v := View{Object: cm, Lists: map[string]string{}, Isolated: cm.Data["ManuallySeparateNPU"]}
	var cfg struct {
		DeviceInfo struct {
			DeviceList map[string]string
			UpdateTime int64
		}
		CheckCode string
	}
	for key, into := range map[string]any{"DeviceInfoCfg": &cfg, "UpgradeFaultReason": &v.Reasons, "UpgradeFaultRelease": &v.Releases} {
		if err := json.Unmarshal([]byte(cm.Data[key]), into); err != nil {
			return v, fmt.Errorf("%s: %w", key, err)
		}
	}
	info, err := json.Marshal(cfg.DeviceInfo)
	if sum := fmt.Sprintf("%x", sha256.Sum256(info)); err != nil || sum != cfg.CheckCode {
		return v, fmt.Errorf("CheckCode is %s, and the content hashes to %s", cfg.CheckCode, sum)
	}
	for key, list := range cfg.DeviceInfo.DeviceList {
		_, suffix, _ := strings.Cut(key, "-")
		v.Lists[suffix] = list
	}
	return v, nil
}

// ConfigMapName returns the name of the node's device-info ConfigMap.
func (n *Node) ConfigMapName() string { return "mindx-dl-deviceinfo-" + n.Name }

// configMap reads the object from the API server, or the file of a standalone node; nil if there is none.
func (n *Node) configMap() *corev1.ConfigMap {
	if n.Kube != nil {
		cm, err := n.Kube.Client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(n.t.Context(), n.ConfigMapName(), metav1.GetOptions{})
		if err != nil {
			return nil
		}
		return cm
	}
	text, err := os.ReadFile(filepath.Join(n.Dir.Service(role.Cmwriter), n.ConfigMapName()+".yaml"))
	if err != nil {
		return nil
	}
	cm := &corev1.ConfigMap{}
	bustest.Must(n.t, yaml.Unmarshal(text, cm))
	return cm
}

// AwaitConfigMap waits until the condition holds. The test fails on any version that is not valid.
func (n *Node) AwaitConfigMap(what string, holds func(View) bool) (v View) {
	n.t.Helper()
	bustest.Eventually(n.t, "the ConfigMap to show "+what, func() bool {
		cm := n.configMap()
		if cm == nil {
			return false
		}
		var err error
		v, err = ReadView(cm)
		bustest.Must(n.t, err)
		return holds(v)
	})
	return v
}

// EditList sets the ConfigMap's list of isolated chips, as a person would with kubectl patch.
func (n *Node) EditList(list string) {
	n.t.Helper()
	patch := fmt.Appendf(nil, `{"data": {"ManuallySeparateNPU": %q}}`, list)
	_, err := n.Kube.Client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Patch(n.t.Context(), n.ConfigMapName(), types.MergePatchType, patch, metav1.PatchOptions{})
	bustest.Must(n.t, err)
}

// AwaitEvent waits for one of the node's Events with the given reason, and returns it.
func (n *Node) AwaitEvent(reason string) (event corev1.Event) {
	n.t.Helper()
	bustest.Eventually(n.t, "an Event "+reason, func() bool {
		list, err := n.Kube.Client.CoreV1().Events(metav1.NamespaceSystem).List(n.t.Context(), metav1.ListOptions{FieldSelector: "reason=" + reason})
		bustest.Must(n.t, err)
		event = pick.First(list.Items, func(e corev1.Event) bool { return e.Source.Host == n.Name })
		return event.Name != ""
	})
	return event
}

// Verdict returns the upgrader's verdict on a chip, or nil.
func (n *Node) Verdict(chip npu.ChipID) *pb.ChipHealth {
	n.t.Helper()
	return npu.FindChip(n.Snapshot(role.Upgrader).GetUpgrader().GetHealth(), uint32(chip))
}

// Flap raises a fault and clears it, and waits until the upgrader has seen each.
func (n *Node) Flap(chip npu.ChipID, code npu.Code) {
	n.t.Helper()
	active := func() bool {
		return slices.ContainsFunc(n.Verdict(chip).GetFaults(), func(f *pb.Fault) bool { return npu.Code(f.GetCode()) == code })
	}
	bustest.Must(n.t, n.Chips.Raise(chip, code))
	bustest.Eventually(n.t, "the fault to be seen", active)
	bustest.Must(n.t, n.Chips.Clear(chip, code))
	bustest.Eventually(n.t, "the recovery to be seen", func() bool { return !active() })
}

// AwaitRepairMark waits until the Node's NPUNeedsRepair condition has the given status.
func (n *Node) AwaitRepairMark(status corev1.ConditionStatus) {
	n.t.Helper()
	bustest.Eventually(n.t, "NPUNeedsRepair to be "+string(status), func() bool {
		node, err := n.Kube.Client.CoreV1().Nodes().Get(n.t.Context(), n.Name, metav1.GetOptions{})
		bustest.Must(n.t, err)
		return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == "NPUNeedsRepair" && c.Status == status })
	})
}
