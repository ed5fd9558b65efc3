package replay

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"google.golang.org/protobuf/proto"

	"github.com/npuguard/npuguard/internal/model/fact"
	"github.com/npuguard/npuguard/internal/view/term"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

const (
	// MaxFile is how much of a file is read, in bytes. The recording of a full journal takes about a third of it.
	MaxFile = 1 << 30
	// maxValue bounds one JSON value, and so the memory used. The bus's largest message takes 11 MiB in base64.
	maxValue = 16 << 20
	// chunkBytes is the size at which a chunk of facts is ended.
	chunkBytes = 256 << 10
	// format is the version of the recording in a file.
	format = 1
)

// Errors of [ReadFile], and of the recording that it returns.
var (
	ErrNotRecording = errors.New(`not a recording: make one with "npuguard history --json"`)
	ErrTooLarge     = errors.New("too large: a file may have 1 GiB, and one value in it 16 MiB; record less with --since")
)

// formatError means that another version wrote the file.
type formatError struct{ format int }

func (e formatError) Error() string {
	return fmt.Sprintf("its recording has format %d, and this npuguard reads %d", e.format, format)
}

// header is the "begin" of a file's "recording". Its "entries" follow, each a
// JournalResponse in base64, since protobuf's JSON form is ten times slower to read.
type header struct {
	Format     int    `json:"format"`
	Node       string `json:"node"`
	Checkpoint []byte `json:"checkpoint,omitempty"` // a Fact
	End        []byte `json:"end"`                  // a Stamp
}

// WriteField writes a comma and the recording, as a further field of a history's JSON.
func (rec Recording) WriteField(w io.Writer) error {
	checkpoint, err := proto.Marshal(rec.Start)
	if err != nil {
		return err
	}
	end, err := proto.Marshal(rec.End)
	if err != nil {
		return err
	}
	var begin bytes.Buffer
	if err := term.JSON(&begin, header{format, rec.Node, checkpoint, end}, ""); err != nil {
		return err
	}
	out := bufio.NewWriter(w) // it keeps its first error for Flush
	fmt.Fprintf(out, ",\n  \"recording\": {\n    \"begin\": %s,\n    \"entries\": [", bytes.TrimSpace(begin.Bytes()))
	var chunk []byte
	comma := ""
	flush := func() error {
		_, err := fmt.Fprintf(out, "%s\n      \"%s\"", comma, base64.StdEncoding.EncodeToString(chunk))
		chunk, comma = chunk[:0], ","
		return err
	}
	if err := rec.Facts(func(f *pb.Fact, _ float64) (err error) {
		if f = input(f); f == nil {
			return nil
		}
		// Encodings that follow each other decode as one message with all of their entries.
		chunk, err = proto.MarshalOptions{}.MarshalAppend(chunk, &pb.JournalResponse{Entries: []*pb.JournalEntry{{Fact: f}}})
		if err != nil || len(chunk) < chunkBytes {
			return err
		}
		return flush()
	}); err != nil {
		return err
	}
	if err := flush(); err != nil {
		return err
	}
	fmt.Fprint(out, "\n    ]\n  }")
	return out.Flush()
}

// WriteFile writes the recording as a file of its own.
func (rec Recording) WriteFile(w io.Writer) error {
	if _, err := io.WriteString(w, "{\n  \"about\": \"a recording for npuguard replay\""); err != nil {
		return err
	}
	if err := rec.WriteField(w); err != nil {
		return err
	}
	_, err := io.WriteString(w, "\n}\n")
	return err
}

// input leaves out what a replay does not read. An unknown kind stays, as a newer version may read the file.
func input(f *pb.Fact) *pb.Fact {
	switch kind := fact.KindOf(f); {
	case kind.Known() && !kind.Replayed:
		return nil
	case f.GetCheckpoint() != nil:
		return &pb.Fact{Id: f.GetId(), Stamp: f.GetStamp(), Body: &pb.Fact_Checkpoint{Checkpoint: &pb.Checkpoint{}}}
	}
	return f
}

// ReadFile reads up to the first fact of what [Recording.WriteField] wrote. The recording reads on, and so can be run once.
// Size is that of the file, or 0 if it is not known.
func ReadFile(r io.Reader, size int64) (Recording, error) {
	if size > MaxFile {
		return Recording{}, ErrTooLarge
	}
	in := &file{source: r}
	in.decoder = json.NewDecoder(in)
	var begin header
	in.enter("recording")
	in.enter("begin")
	in.decode(&begin)
	if in.err == nil && begin.Format != format {
		return Recording{}, formatError{begin.Format}
	}
	rec := Recording{Node: begin.Node, End: &pb.Stamp{}}
	if in.unmarshal(begin.End, rec.End); len(begin.Checkpoint) > 0 {
		rec.Start = &pb.Fact{}
		in.unmarshal(begin.Checkpoint, rec.Start)
	}
	in.seek("entries")
	in.expect('[')
	rec.Facts = func(visit func(*pb.Fact, float64) error) error {
		for in.err == nil && in.decoder.More() {
			var data []byte
			chunk := &pb.JournalResponse{}
			in.decode(&data)
			in.unmarshal(data, chunk)
			for _, e := range chunk.GetEntries() {
				if err := visit(e.GetFact(), float64(in.read)/float64(max(size, in.read))); err != nil {
					return err
				}
			}
		}
		in.expect(']')
		return in.err
	}
	return rec, in.err
}

// file walks JSON within the limits. After an error its methods do nothing.
type file struct {
	source  io.Reader
	decoder *json.Decoder
	read    int64
	err     error
}

func (f *file) Read(p []byte) (int, error) {
	if f.read > MaxFile || f.read-f.decoder.InputOffset() > maxValue {
		return 0, ErrTooLarge
	}
	n, err := f.source.Read(p[:min(len(p), 1<<20)])
	f.read += int64(n)
	return n, err
}

func (f *file) fail(err error) {
	switch {
	case f.err != nil || err == nil:
	case errors.Is(err, ErrTooLarge):
		f.err = err
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		f.err = fmt.Errorf("%w (it ends too early)", ErrNotRecording)
	default:
		f.err = fmt.Errorf("%w (%w)", ErrNotRecording, err)
	}
}

func (f *file) token() (t json.Token) {
	if f.err == nil {
		var err error
		t, err = f.decoder.Token()
		f.fail(err)
	}
	return t
}

func (f *file) expect(delim json.Delim) {
	if f.token() != delim {
		f.fail(fmt.Errorf("no %q at byte %d", delim, f.decoder.InputOffset()))
	}
}

func (f *file) decode(into any) {
	if f.err == nil {
		f.fail(f.decoder.Decode(into))
	}
}

func (f *file) unmarshal(data []byte, into proto.Message) {
	if f.err == nil {
		f.fail(proto.Unmarshal(data, into))
	}
}

// enter opens an object, and stops before the value of the key.
func (f *file) enter(key string) {
	f.expect('{')
	f.seek(key)
}

func (f *file) seek(key string) {
	for f.err == nil {
		switch f.token() {
		case key:
			return
		case json.Delim('}'):
			f.fail(fmt.Errorf("it has no %q", key))
		default:
			f.skip()
		}
	}
}

// skip passes one value. It takes a list element by element, as the list of items may be far larger than any one value may be.
func (f *file) skip() {
	var ignored json.RawMessage
	open, ok := f.token().(json.Delim)
	for ok && f.err == nil && f.decoder.More() {
		if open == '{' {
			f.token()
		}
		f.decode(&ignored)
	}
	if ok {
		f.token()
	}
}
