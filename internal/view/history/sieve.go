package history

import (
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Query says which part of a history is wanted.
type Query struct {
	Since time.Time    // zero for all that is known
	Chips []npu.ChipID // nil for every chip
	Kinds []Kind       // nil for every kind; offenders are counted over all
	Limit int          // the items to keep, or 0 for all; offenders are counted over all
	// Fold makes the history one for people. A run is one item, the limit leaves out what matters last,
	// and under a limit only the newest of the journal is read. Without it each event is an item, and the newest are kept.
	Fold bool
	// Nodes is those that a fleet's history is taken to speak for. It names the ones that send no record.
	Nodes []string
	// Titles, if set, gives items and offenders their words.
	Titles Titles
	// Lang is that of the items' texts.
	Lang words.Lang

	brief bool // read only the newest of the journal, even with no record for the rest
}

// Wants reports whether the query asks for items of the kind.
func (q Query) Wants(k Kind) bool { return k.among(q.Kinds) }

// Sieve picks a query's items from entries, as they come. It neither folds nor limits, and is not safe for concurrent use.
type Sieve struct {
	query Query
	nodes map[string]*nodeSieve
}

type nodeSieve struct {
	Reader
	other string // the id of the last reset that the query leaves out
	sight string // the text of the last item of blindness; empty if that was its end
}

// NewSieve takes the entries of one node or of many.
func NewSieve(q Query) *Sieve { return &Sieve{q, map[string]*nodeSieve{}} }

// Add takes the next entry, which must not be a repeat, and returns those of its [Items] that the query wants.
func (s *Sieve) Add(e *pb.JournalEntry) []Item {
	return slices.DeleteFunc(s.ofAnyKind(e), func(it Item) bool { return !it.Kind.among(s.query.Kinds) })
}

func (s *Sieve) ofAnyKind(e *pb.JournalEntry) []Item {
	node := e.GetFact().GetNode()
	if s.nodes[node] == nil {
		s.nodes[node] = &nodeSieve{Reader: Reader{Lang: s.query.Lang}}
	}
	n := s.nodes[node]
	return slices.DeleteFunc(n.Items(e), func(it Item) bool { return !n.wants(s.query, it) })
}

func (n *nodeSieve) wants(q Query, it Item) bool {
	if q.Chips != nil && !slices.ContainsFunc(q.Chips, it.Concerns) {
		if it.Reset != nil {
			n.other = it.Reset.ID
		}
		return false
	}
	if it.Hook != nil && n.other != "" && it.Hook.ResetID == n.other || it.Time.Before(q.Since) {
		return false
	}
	if it.Kind == KindBlindness {
		// The detector tells it again at each start, and whenever it is asked.
		sight := it.Text
		if it.allReadable {
			sight = ""
		}
		repeated := sight == n.sight && it.Chip == nil
		n.sight = sight
		return !repeated
	}
	return true
}
