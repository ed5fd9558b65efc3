// Package deviceinfo reads and writes the formats that the rest of MindCluster expects of a
// device plugin: the device-info ConfigMap, and the Node's labels and annotations. It does no I/O.
package deviceinfo

import (
	"encoding/json"
	"time"

	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Where the ConfigMap is, and the label by which its readers find it.
const (
	Namespace     = "kube-system"
	ConsumerLabel = "mx-consumer-cim"
)

// The ConfigMap's keys.
const (
	KeyDeviceInfo  = "DeviceInfoCfg"
	KeyIsolated    = "ManuallySeparateNPU"
	KeyReasons     = "UpgradeFaultReason"
	KeyReleases    = "UpgradeFaultRelease"
	KeyDescription = "Description"
	KeySwitchInfo  = "SwitchInfoCfg"
	KeyDigest      = "NpuguardDigest" // see package digest
)

// The ConfigMap's annotations. They say what we last wrote, so the object alone shows what a person changed.
const (
	// AnnotationIsolations maps each chip that we listed to the id of its isolation.
	AnnotationIsolations = "npuguard.io/isolations"
	// AnnotationIsolatedBy maps each chip that a person isolated to who and why.
	AnnotationIsolatedBy = "npuguard.io/isolated-by"
	// AnnotationRecent says when chips came into the list and left it, for as long as an editor may have an earlier list open.
	AnnotationRecent = "npuguard.io/recent"
	// AnnotationUnread lists the items that we kept in the list because we could not understand them.
	AnnotationUnread = "npuguard.io/unread"
	// AnnotationWritten repeats UpdateTime, which names the write.
	AnnotationWritten = "npuguard.io/written"
	// AnnotationWriter says which kind of cmwriter has the object.
	AnnotationWriter = "npuguard.io/writer"
	// AnnotationDigest ties [KeyDigest] to one UpdateTime.
	AnnotationDigest = "npuguard.io/digest"
)

// Heartbeat is how often the ConfigMap of a quiet node is written.
const Heartbeat = 5 * time.Minute

// Writer is a value of [AnnotationWriter].
type Writer string

// The kinds of cmwriter.
const (
	WriterNode    Writer = "node"    // the node's own
	WriterCluster Writer = "cluster" // the one at the hub
)

// Name returns the name of a node's ConfigMap.
func Name(node string) string { return "mindx-dl-deviceinfo-" + node }

// Object is the part of a ConfigMap that has a format.
type Object struct {
	Data        map[string]string
	Annotations map[string]string
	// Node is the hardware that it is about, if that is known. Another writer or a person may have used its custom names.
	Node *pb.Inventory
}

// compact gives the incumbent's JSON: no spaces, and map keys in byte order.
func compact[T any](value T) string {
	text, _ := json.Marshal(value) // our types hold only strings and integers
	return string(text)
}
