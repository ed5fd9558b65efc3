package kubectl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/npuguard/npuguard/internal/kubectl/cluster"
	"github.com/npuguard/npuguard/internal/model/deviceinfo"
	"github.com/npuguard/npuguard/internal/model/orders"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/explain"
	"github.com/npuguard/npuguard/internal/view/status"
	"github.com/npuguard/npuguard/internal/view/term"
)

const readsAtOnce = 16

// absence is why a node has nothing to show. It reads well after the node's name and a colon.
type absence struct{ text words.Msg }

func (a absence) Error() string { return string(a.text) }

var (
	errUnknownNode error = absence{`the cluster has no such node: "kubectl get nodes" lists them`}
	errNoConfigMap error = absence{"it has no ConfigMap, so npuguard has not run on it"}
	errNeither     error = absence{"it has no ConfigMap: the name is wrong, or npuguard has not run on it"}
)

// worded puts a node's problem in the reader's language. What the API server or a parser said is left as it is.
func worded(l words.Lang, problem error) string {
	if a, ok := errors.AsType[absence](problem); ok {
		return l.T(a.text)
	}
	return problem.Error()
}

// node is what could be learnt of one.
type node struct {
	name    string
	view    *status.Node // nil only with a problem
	problem error        // comes with a view if that is stale
	desk    orders.Desk
	deaf    error // why it takes no orders
}

func lacking(name string, problem error) node {
	return node{name: name, problem: problem, deaf: problem}
}

func (s *session) describe(name string, object deviceinfo.Object, stored time.Time) node {
	n := node{name: name}
	n.view, n.problem = status.FromConfigMap(s.out.Lang, name, object.Data, object.Annotations, stored, s.Now())
	if n.desk, n.deaf = orders.DeskOf(object); n.view != nil {
		n.view.Resets.Epoch = n.desk.Resetter
	}
	return n
}

// read returns an error only if no other node would fare better.
func (s *session) read(ctx context.Context, name string) (node, error) {
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return lacking(words.Clip(name, validation.DNS1123LabelMaxLength), errUnknownNode), nil
	}
	object, stored, err := s.ConfigMap(ctx, name)
	switch {
	case err == nil:
		return s.describe(name, object, stored), nil
	case errors.Is(err, cluster.ErrForbidden): // a role may name some nodes' ConfigMaps
		return lacking(name, err), nil
	case !errors.Is(err, cluster.ErrNone):
		return node{}, err
	}
	switch err := s.FindNode(ctx, name); {
	case err == nil:
		return lacking(name, errNoConfigMap), nil
	case errors.Is(err, cluster.ErrNone):
		return lacking(name, errUnknownNode), nil
	}
	return lacking(name, errNeither), nil
}

// one reads a node that must have a view.
func (s *session) one(ctx context.Context, name string) (node, error) {
	n, err := s.read(ctx, name)
	if err == nil && n.view == nil {
		err = errors.New(s.out.Because(n.name, worded(s.out.Lang, n.problem)))
	}
	return n, err
}

// choice is which nodes a command is for.
type choice struct {
	selector string
	all      bool
}

func (c *choice) offerSelector(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&c.selector, "selector", "l", "", "the nodes whose labels match this `selector`, such as pool=training")
}

func (c *choice) offer(cmd *cobra.Command) {
	c.offerSelector(cmd)
	cmd.Flags().BoolVar(&c.all, "all", false, "every node")
}

// check refuses an empty selector, which an unset variable would turn into every node.
func (c *choice) check(cmd *cobra.Command, names []string, required bool) error {
	selected := cmd.Flags().Changed("selector")
	switch ways := len(pick.All([]bool{len(names) > 0, selected, c.all}, func(given bool) bool { return given })); {
	case ways > 1:
		return errors.New("choose the nodes in one way: by name, with -l, or all of them")
	case ways == 0 && required:
		return fmt.Errorf(`name a node, as in "%s worker-3", or give -l SELECTOR or --all`, cmd.CommandPath())
	case selected && strings.TrimSpace(c.selector) == "":
		return errors.New("-l is empty: give a selector, such as pool=training")
	}
	if _, err := labels.Parse(c.selector); err != nil {
		return fmt.Errorf("-l: %w", err)
	}
	return nil
}

// scope is how another command would name the same nodes. A selector that has passed check holds no quote.
func (c *choice) scope(names []string) string {
	switch {
	case len(names) > 0:
		return strings.Join(names, " ")
	case c.selector != "":
		return "-l '" + c.selector + "'"
	}
	return "--all"
}

// choose reads the nodes, and returns them by name. There is at least one.
func (s *session) choose(ctx context.Context, c *choice, names []string) (nodes []node, err error) {
	if len(names) > 0 {
		return s.named(ctx, pick.Ascending(names))
	}
	switch nodes, err = s.listed(ctx, c.selector); {
	case err != nil:
		return nil, err
	case len(nodes) == 0 && c.selector != "":
		return nil, fmt.Errorf("no node with NPUs matches %s", c.selector)
	case len(nodes) == 0:
		return nil, fmt.Errorf("no node has a ConfigMap in %s: is npuguard installed in this cluster?", deviceinfo.Namespace)
	}
	slices.SortFunc(nodes, func(a, b node) int { return cmp.Compare(a.name, b.name) })
	return nodes, nil
}

func (s *session) named(ctx context.Context, names []string) ([]node, error) {
	nodes := make([]node, len(names))
	all, ctx := errgroup.WithContext(ctx)
	all.SetLimit(readsAtOnce)
	for i, name := range names {
		all.Go(func() (err error) {
			nodes[i], err = s.read(ctx, name)
			return err
		})
	}
	return nodes, all.Wait()
}

// listed joins the ConfigMaps with the Nodes. Only a selector cannot do without those.
func (s *session) listed(ctx context.Context, selector string) (nodes []node, _ error) {
	var listing errgroup.Group
	hasChips := map[string]bool{} // of each Node that matches
	listing.Go(func() error {
		return s.EachNode(ctx, selector, func(name string, labels map[string]string) { hasChips[name] = labels[deviceinfo.LabelChipName] != "" })
	})
	err := s.EachConfigMap(ctx, func(name string, object deviceinfo.Object, stored time.Time) {
		nodes = append(nodes, s.describe(name, object, stored))
	})
	switch unlisted := listing.Wait(); {
	case err != nil:
		return nil, err
	case unlisted != nil && selector != "":
		return nil, fmt.Errorf("-l needs the Nodes' labels, and %w", unlisted)
	case unlisted != nil:
		s.notes.Line(term.Dim.Text(s.notes.F("This goes by the ConfigMaps alone, as %v.", unlisted)))
		return nodes, nil
	}
	var gone []string
	nodes = slices.DeleteFunc(nodes, func(n node) bool {
		_, found := hasChips[n.name]
		if delete(hasChips, n.name); !found {
			gone = append(gone, n.name)
		}
		return !found
	})
	if len(gone) > 0 && selector == "" {
		s.notes.Line(term.Dim.Text(s.notes.F("Left out, as the cluster no longer has their Nodes: %s.", explain.Names(s.notes.Lang, gone))))
	}
	for name, has := range hasChips {
		if has {
			nodes = append(nodes, lacking(name, errNoConfigMap))
		}
	}
	return nodes, nil
}

// gap is a node that could not be shown as it is now.
type gap struct {
	Node    string `json:"node"`
	Problem string `json:"problem"`
}

// split returns the views that there are, and what is missing or stale.
func split(l words.Lang, nodes []node) (views []*status.Node, gaps []gap) {
	gaps = []gap{}
	for _, n := range nodes {
		if n.view != nil {
			views = append(views, n.view)
		}
		switch {
		case errors.Is(n.problem, status.ErrStale):
			gaps = append(gaps, gap{n.name, l.T("it has stopped writing its ConfigMap, and is shown as it last was: see its npuguard pods")})
		case n.problem != nil:
			gaps = append(gaps, gap{n.name, worded(l, n.problem)})
		case n.view.Stale != "":
			gaps = append(gaps, gap{n.name, l.F("it is shown as it last was: %s", n.view.Stale)})
		}
	}
	return views, gaps
}

func (s *session) tellGaps(gaps []gap) {
	var roll explain.Roll
	for _, g := range gaps {
		roll.Add(term.Bad.Text(g.Problem), g.Node)
	}
	roll.Show(s.notes)
}
