package recorder

import (
	"cmp"
	"crypto/rand"
	"errors"
	"maps"
	"slices"

	"github.com/npuguard/npuguard/internal/bus"
	"github.com/npuguard/npuguard/internal/model/pick"
	"github.com/npuguard/npuguard/internal/model/record"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const headName = "head"

// store is the record on disk, and what it has gained since it was saved. Only shelves that have changed are in memory.
type store struct {
	files   files
	fold    *record.Fold
	labels  map[record.Place]record.Label // of the shelves on disk
	changed map[record.Place]*record.Shelf
	unsaved bool
	later   []string // shelves of kinds that only a later version knows, which are left as they are
}

// open checks every file.
func open(f files) (*store, error) {
	names, err := f.names()
	if err != nil {
		return nil, err
	}
	head := &pb.RecordHead{}
	if slices.Contains(names, headName) {
		if err := f.read(headName, head); err != nil && !errors.Is(err, errDamaged) {
			return nil, err
		}
	}
	head.Id = cmp.Or(head.GetId(), rand.Text())
	s := &store{files: f, fold: record.OpenFold(head), labels: map[record.Place]record.Label{}, changed: map[record.Place]*record.Shelf{}}
	for _, name := range pick.Ascending(slices.Concat(names, head.GetShelves())) {
		place, known := record.ParsePlace(name)
		if !known {
			if slices.Contains(head.GetShelves(), name) {
				s.later = append(s.later, name)
			}
			continue
		}
		shelf, err := s.load(place)
		if err != nil {
			return nil, err
		}
		s.fold.Meet(shelf)
		s.labels[place] = shelf.Label()
	}
	return s, nil
}

func (s *store) load(place record.Place) (*record.Shelf, error) {
	saved := &pb.RecordShelf{}
	err := s.files.read(place.String(), saved)
	if errors.Is(err, errDamaged) {
		s.changed[place], s.unsaved = s.fold.Replace(place), true
		return s.changed[place], nil
	}
	return record.OpenShelf(place, saved), err
}

func (s *store) shelf(place record.Place) (*record.Shelf, error) {
	if shelf := s.changed[place]; shelf != nil {
		return shelf, nil
	}
	if _, saved := s.labels[place]; saved {
		return s.load(place)
	}
	return record.OpenShelf(place, nil), nil
}

// take folds a page of the journal. After an error the store must be opened again.
func (s *store) take(page *pb.JournalResponse) error {
	at := s.fold.Position()
	if len(page.GetEntries()) == 0 && at.GetSequence() < page.GetLast() {
		s.fold.Reach(page.GetLast())
		s.unsaved = true
	}
	for _, e := range page.GetEntries() {
		s.unsaved = true
		if e.GetFact() == nil {
			s.fold.Reach(e.GetSequence())
			continue
		}
		if s.fold.Reach(e.GetSequence() - 1); !bus.Advance(at, e) {
			continue
		}
		for _, entry := range s.fold.Apply(e) {
			place := record.PlaceOf(entry)
			shelf, err := s.shelf(place)
			if err != nil {
				return err
			}
			shelf.Add(entry)
			s.changed[place] = shelf
		}
	}
	return nil
}

// save writes the head last. After a crash before that the journal is read again, and each shelf passes over what it has.
func (s *store) save() error {
	if !s.unsaved {
		return nil
	}
	for place, shelf := range s.changed {
		if err := s.files.write(place.String(), shelf.Proto()); err != nil {
			return err
		}
		s.labels[place] = shelf.Label()
		delete(s.changed, place)
	}
	head := s.fold.Proto()
	head.Shelves = slices.Clone(s.later)
	for _, place := range s.places() {
		head.Shelves = append(head.Shelves, place.String())
	}
	err := s.files.write(headName, head)
	s.unsaved = err != nil
	return err
}

func (s *store) places() []record.Place {
	places := slices.AppendSeq(slices.Collect(maps.Keys(s.labels)), maps.Keys(s.changed))
	slices.SortFunc(places, func(a, b record.Place) int { return cmp.Compare(a.String(), b.String()) })
	return slices.Compact(places)
}

// page holds one shelf in memory at a time. The journal has come as far as last.
func (s *store) page(req *pb.RecordRequest, last uint64) (*pb.RecordResponse, error) {
	page := s.fold.Page(req, last)
	for _, place := range s.places() {
		label := s.labels[place]
		if shelf := s.changed[place]; shelf != nil {
			label = shelf.Label()
		}
		if !page.Wants(label) {
			continue
		}
		known := s.changed[place]
		shelf, err := s.shelf(place)
		if err != nil {
			return nil, err
		}
		if s.changed[place] != known { // it was found damaged only now
			page.Wants(shelf.Label())
		}
		page.Take(shelf)
	}
	return page.Response(), nil
}
