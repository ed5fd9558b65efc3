// Package jobfiles copies the ConfigMaps by which Volcano and ClusterD signal to a running job into folders of
// the host, which the job's pods mount. It watches only the ConfigMaps of this node's jobs, and saves no state.
package jobfiles

import (
	"context"
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/npuguard/npuguard/internal/host/clock"
	"github.com/npuguard/npuguard/internal/host/wakeup"
	"github.com/npuguard/npuguard/internal/kube"
	"github.com/npuguard/npuguard/internal/model/product"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// maxMirrors bounds the watches. It is two for each pod of a node that is full, by kubelet's default.
const maxMirrors = 220

// Access lists what a [Keeper] needs beside the node's pods, in every namespace.
func Access() []kube.Access {
	return []kube.Access{{Verb: "list", Resource: "configmaps"}, {Verb: "watch", Resource: "configmaps"}}
}

// Config is what a [Keeper] works with.
type Config struct {
	Dir     string // where the host's /user is seen
	Kube    *kube.Client
	OwnPods func() string // gives the field selector of this node's pods; it is called only once they have been listed
	Clock   *clock.Clock
	// Report is given all that is wrong, sorted, whenever that changes. No folder is made until it returns.
	Report func(context.Context, []string)
}

// Keeper keeps the folders of the pods that it is told of. Telling it never blocks, and a nil Keeper ignores it.
type Keeper struct {
	cfg     Config
	changed wakeup.Signal

	mu     sync.Mutex
	claims map[types.UID][]claim // nil until the pods have been listed
	blind  bool                  // a list of the pods has failed; it matters only until one succeeds
	infers bool                  // the node is known to be of the 310 family

	// These belong to Run.
	mirrors map[folder]*mirror
	orphans map[folder]*orphan
	unswept bool // a parent could not be read
}

// New returns a keeper that touches nothing until it runs and has been given the pods.
func New(cfg Config) *Keeper {
	return &Keeper{cfg: cfg, changed: wakeup.New(), mirrors: map[folder]*mirror{}}
}

// SetPods takes all the pods of the node, also those that have ended or have no chips.
func (k *Keeper) SetPods(all []*corev1.Pod) {
	if k == nil {
		return
	}
	claims := map[types.UID][]claim{}
	for _, pod := range all {
		if own := claimsOf(pod); own != nil {
			claims[pod.UID] = own
		}
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.claims = claims
	k.changed.Raise()
}

// SetPod takes a change since [Keeper.SetPods].
func (k *Keeper) SetPod(pod *corev1.Pod, deleted bool) {
	if k == nil {
		return
	}
	var own []claim
	if !deleted {
		own = claimsOf(pod)
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if slices.Equal(own, k.claims[pod.UID]) {
		return
	}
	if k.claims[pod.UID] = own; own == nil {
		delete(k.claims, pod.UID)
	}
	k.changed.Raise()
}

// PodsUnwatched says that the pods could not be read. Those that are known still count.
func (k *Keeper) PodsUnwatched() {
	if k == nil {
		return
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.claims == nil && !k.blind {
		k.blind = true
		k.changed.Raise()
	}
}

// SetProduct says what the node's chips are, which custom names hide. Until it is known, they may be for training.
func (k *Keeper) SetProduct(p pb.Product) {
	if k == nil {
		return
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if infers := p != pb.Product_PRODUCT_UNSPECIFIED && ofInference(product.Of(p).Resource()); infers != k.infers {
		k.infers = infers
		k.changed.Raise()
	}
}

// untended tells of the folders that an earlier run left, while it is not known whose they are.
func (k *Keeper) untended() []string {
	k.mu.Lock()
	blind := k.blind
	k.mu.Unlock()
	if blind && slices.ContainsFunc(kinds(), func(kind kind) bool {
		found, _ := kind.existing(k.cfg.Dir) // the first sweep reports an error
		return len(found) > 0
	}) {
		return []string{"cannot list this node's pods, so no job's files are kept current"}
	}
	return nil
}

// claimed has each folder that a pod claims, and whether any reads it.
func (k *Keeper) claimed() (read map[folder]bool, known bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	read = map[folder]bool{}
	for _, own := range k.claims {
		for _, c := range own {
			read[c.folder] = read[c.folder] || c.reads && (c.mounted || !k.infers)
		}
	}
	return read, k.claims != nil
}

// Run works until the context ends, and leaves every file in place. Nothing that goes wrong ends it sooner.
func (k *Keeper) Run(ctx context.Context) error {
	var reported []string
	for ctx.Err() == nil {
		var problems []string
		if claimed, known := k.claimed(); known {
			problems = slices.Concat(k.adjustMirrors(ctx, claimed), k.sweep(ctx, claimed))
		} else {
			problems = k.untended()
		}
		if slices.Sort(problems); !slices.Equal(problems, reported) {
			reported = problems
			k.cfg.Report(ctx, problems)
		}
		wait, cancel := k.untilSweep(ctx)
		wakeup.Wait(wait, k.changed)
		cancel()
	}
	k.adjustMirrors(ctx, nil)
	return nil
}

// adjustMirrors has one run for each folder that is read. At the limit, those that run already go on.
func (k *Keeper) adjustMirrors(ctx context.Context, read map[folder]bool) (problems []string) {
	for f, m := range k.mirrors {
		if !read[f] {
			m.stop()
			delete(k.mirrors, f)
		} else if problem := m.problem(); problem != "" {
			problems = append(problems, problem)
		}
	}
	left := 0
	for f, reads := range read {
		switch {
		case !reads || k.mirrors[f] != nil:
		case len(k.mirrors) < maxMirrors:
			k.mirrors[f] = k.startMirror(ctx, f)
		default:
			left++
		}
	}
	if left > 0 {
		problems = append(problems, fmt.Sprintf("the pods need %d folders, and only %d are kept", maxMirrors+left, maxMirrors))
	}
	return problems
}
