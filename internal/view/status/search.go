package status

import (
	"errors"
	"slices"
	"strings"
	"unicode"

	"github.com/npuguard/npuguard/internal/model/answer"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/words"
)

const (
	// MaxSearch is the size of a search in bytes: a node's longest name, and some words more.
	MaxSearch = 400
	maxTerms  = 8
	// leastCodeDigits keeps the digits of a node's name from finding every code that begins with them.
	leastCodeDigits = 4
)

// Match is a node that a search found.
type Match struct {
	Member
	// Found lists the chips that it found there; empty if it asked only about the node.
	Found []npu.ChipID `json:"found"`
}

// term is one word of a search, or "chip" with its numbers.
type term struct {
	word  string // in lower case
	code  string // the first digits of a code, if the word can be read so
	whole bool   // the word is all of some node's name, and so finds no longer one
	state State  // the one that is shown by this word
	chips []npu.ChipID
}

// Search returns the nodes for which every word of the text holds, in their order. Words about a chip must hold
// for the same chip. Every node has a chip 3, so a chip that is only named is found where something is wrong with it.
func Search(nodes []Member, text string) ([]Match, error) {
	terms, err := parseSearch(text)
	if err != nil {
		return nil, err
	}
	for i, t := range terms {
		terms[i].whole = slices.ContainsFunc(nodes, func(n Member) bool { return n.Node == t.word })
	}
	var found []Match
	for _, n := range nodes {
		rest := slices.DeleteFunc(slices.Clone(terms), func(t term) bool { return t.fitsNode(&n) })
		m := Match{n, []npu.ChipID{}}
		for _, c := range n.Chips {
			if len(rest) > 0 && all(rest, func(t term) bool { return t.names(c) || t.fitsChip(&n, c) }) &&
				(c.Answer != nil || !all(terms, func(t term) bool { return t.names(c) })) {
				m.Found = append(m.Found, c.ID)
			}
		}
		if len(rest) == 0 || len(m.Found) > 0 {
			found = append(found, m)
		}
	}
	return found, nil
}

func all(terms []term, holds func(term) bool) bool {
	return !slices.ContainsFunc(terms, func(t term) bool { return !holds(t) })
}

func (t term) fitsNode(n *Member) bool {
	if t.word == "" || t.whole {
		return t.word == n.Node
	}
	return strings.Contains(n.Node, t.word) || t.word == string(n.Standing) ||
		t.word == n.PolicyHash || t.word == "paused" && len(n.Pauses) > 0 ||
		n.Switches != nil && n.Switches.State != Healthy && (t.word == "switch" || t.word == "switches") ||
		slices.ContainsFunc(n.unready, func(s Service) bool { return t.word == string(s.Name) || t.word == string(s.State) })
}

func (t term) names(c MemberChip) bool {
	return t.word != "" && strings.EqualFold(t.word, c.Name) || slices.Contains(t.chips, c.ID)
}

// fitsChip finds a chip of a silent node both as the totals count it and as it was last seen.
func (t term) fitsChip(n *Member, c MemberChip) bool {
	return t.word == string(c.State) || t.state != "" && t.state == c.State ||
		t.word == string(Unknown) && n.Standing == Silent || t.word == "repair" && c.Repair ||
		t.word == "probation" && c.Probation || t.word == "worn" && c.Worn ||
		t.word != "" && (strings.EqualFold(t.word, c.dieID) || strings.EqualFold(t.word, c.serial)) ||
		c.Next.Step != "" && (t.word == string(c.Next.Step) || t.word == string(answer.ByPerson) && c.Next.By == answer.ByPerson) ||
		t.word == string(answer.Flapping) && c.Answer != nil && c.Answer.Cause == answer.Flapping ||
		t.code != "" && slices.ContainsFunc(c.Codes, func(code string) bool { return strings.HasPrefix(code, t.code) })
}

func parseSearch(text string) (terms []term, _ error) {
	if len(text) > MaxSearch {
		return nil, errors.New(words.Save("a filter may have %d bytes", MaxSearch))
	}
	rest := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	for len(rest) > 0 {
		t := term{word: rest[0], state: pick.First(States(), func(s State) bool { return s.Words(words.Lang{}) == rest[0] })}
		if rest = rest[1:]; t.word == "chip" || t.word == "chips" {
			for t.word = ""; len(rest) > 0; rest = rest[1:] {
				ids := chipNumbers(rest[0])
				if ids == nil {
					break
				}
				t.chips = append(t.chips, ids...)
			}
			if t.chips == nil {
				return nil, errors.New(words.Save(`"chip" needs numbers from 0 to %d, as in "chip 12" or "chips 0-3, 6"`, npu.MaxChipID))
			}
		} else if code, err := npu.ParseCode(t.word); err == nil && len(t.word) >= leastCodeDigits {
			t.code = code.String()
		}
		terms = append(terms, t)
	}
	if len(terms) > maxTerms {
		return nil, errors.New(words.Save("a filter may have %d words", maxTerms))
	}
	return terms, nil
}

// chipNumbers reads "3" or "0-3". Any other word gives nil.
func chipNumbers(word string) (ids []npu.ChipID) {
	chips, _ := npu.SplitChips(word) // a bad range is just a word
	for _, chip := range chips {
		id, ok := npu.ParseChipNumber(chip)
		if !ok {
			return nil
		}
		ids = append(ids, id)
	}
	return ids
}
