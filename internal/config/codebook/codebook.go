// Package codebook reads the words of fault codes from kg-config.json, and writes out the part that it reads.
//
// Nine tenths of Huawei's file are about other things. So it is read as a stream, and a reading
// allocates under 2 MiB in all, whatever the file holds.
package codebook

import (
	"bytes"
	"cmp"
	"io"
	"runtime"
	"strings"

	"github.com/npuguard/npuguard/internal/config/configfile"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/words"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Limits past which a file is refused.
const (
	MaxCodes = 2_000
	// MaxTextBytes bounds the words of all codes together, in both languages.
	MaxTextBytes = 512 << 10
	// MaxAdviceLines bounds one code's advice in one language.
	MaxAdviceLines = 64
	// lineCost is what a line of advice takes besides its text, with the room that a growing list wastes.
	lineCost = 64
)

const repository = "knowledge-repository"

// Words is what the file says of a code in one language.
type Words struct {
	Title       string
	Description string
	Advice      []string
}

// Entry is what it says of a code.
type Entry struct{ English, Chinese Words }

// Shown gives the English words, with the Chinese for any part that they lack.
func (e *Entry) Shown() Words { return e.In(words.Lang{}) }

// In gives the words in the reader's language, with those of the other for any part that they lack.
func (e *Entry) In(l words.Lang) Words {
	if e == nil {
		return Words{}
	}
	w, other := e.English, e.Chinese
	if l.Tag == "zh" {
		w, other = other, w
	}
	if len(w.Advice) == 0 {
		w.Advice = other.Advice
	}
	return Words{cmp.Or(w.Title, other.Title), cmp.Or(w.Description, other.Description), w.Advice}
}

// Book is the words of a file. It is nil if the file is missing or refused.
type Book map[npu.Code]*Entry

// Load is [Read] on the file at the path, which problems call by the name. To have no file is no problem.
func Load(path, name string) (Book, []*pb.Problem) {
	f, err := configfile.Open(path)
	if src := (configfile.Source{Name: name, Err: err}); src.Missing() {
		return nil, nil
	} else if err != nil {
		_, report, _ := configfile.Parse(src)
		return nil, report.Problems()
	}
	defer f.Close()
	return Read(name, f)
}

// Read reads a whole file, or its extract.
func Read(name string, from io.Reader) (Book, []*pb.Problem) {
	r := reader{Stream: configfile.NewStream(name, from)}
	r.Object("the file", func(key []byte) {
		if !is(key, repository) {
			r.Skip()
			return
		}
		if r.book == nil {
			r.book = Book{}
		}
		r.Object(repository, r.entry)
	})
	if r.book == nil {
		r.Errorf("there is no %q, so this is not Huawei's %s or an extract of it", repository, configfile.WordsName)
	}
	problems := r.Finish()
	if r.Failed() {
		return nil, problems
	}
	return r.book, problems
}

type reader struct {
	*configfile.Stream
	book Book
	size int
}

func is(key []byte, name string) bool { return bytes.EqualFold(key, []byte(name)) }

// namesCode tells the keys that are meant as codes from those of Huawei's other diagnoses, such as "Comp_Network_01".
func namesCode(key []byte) bool {
	const digits = 8
	key = bytes.TrimSpace(key)
	return len(key) > 2 && is(key[:2], "0x") || len(key) >= digits && len(bytes.TrimLeft(key, "0123456789abcdefABCDEF")) == 0
}

func (r *reader) entry(key []byte) {
	runtime.Gosched() // a service has one thread, and a fault must not wait for it
	if !namesCode(key) {
		r.Skip()
		return
	}
	code, err := npu.ParseCode(string(key))
	switch {
	case err != nil:
		r.Errorf("%v", err)
	case r.book[code] != nil:
		r.Errorf("%s is given twice", code)
	case len(r.book) == MaxCodes:
		r.Errorf("more than %d codes", MaxCodes)
	}
	if r.Failed() {
		return
	}
	e := &Entry{}
	r.book[code] = e
	r.Object("a code's entry", func(key []byte) {
		if is(key, "attribute") {
			r.Object("attribute", func(key []byte) { r.attribute(e, key) })
		} else {
			r.Skip()
		}
	})
}

func (r *reader) attribute(e *Entry, key []byte) {
	field, language, _ := bytes.Cut(key, []byte("_"))
	w := &e.English
	if is(language, "zh") {
		w = &e.Chinese
	} else if !is(language, "en") {
		field = nil
	}
	switch {
	case is(field, "cause"):
		w.Title = r.text("a cause")
	case is(field, "description"):
		w.Description = r.text("a description")
	case is(field, "suggestion"):
		r.Each(func() {
			if line := r.text("a suggestion"); line != "" {
				w.Advice, r.size = append(w.Advice, line), r.size+lineCost
			}
			if len(w.Advice) > MaxAdviceLines {
				r.Errorf("more than %d lines in one suggestion", MaxAdviceLines)
			}
		})
	default:
		r.Skip()
	}
}

func (r *reader) text(what string) string {
	if r.Peek() == 'n' {
		r.Skip()
		return ""
	}
	text := r.Text(what)
	if r.size += len(text); r.size > MaxTextBytes {
		r.Errorf("the words of the codes take more than %d KiB", MaxTextBytes>>10)
	}
	return strings.TrimSpace(string(text))
}
