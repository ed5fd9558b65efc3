// Package bundle writes the evidence for a hardware return as one archive that holds no credential.
package bundle

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/npuguard/npuguard/internal/cli/replay"
	"github.com/npuguard/npuguard/internal/config/policy"
	"github.com/npuguard/npuguard/internal/model/npu"
	"github.com/npuguard/npuguard/internal/model/words"
	"github.com/npuguard/npuguard/internal/view/chronicle"
	"github.com/npuguard/npuguard/internal/view/history"
	"github.com/npuguard/npuguard/internal/view/status"
	"github.com/npuguard/npuguard/internal/view/term"
	pb "github.com/npuguard/npuguard/proto/npuguard/v1"
)

// Limits bound a bundle, and the memory that writing one takes. What is past them is left out, and named.
type Limits struct {
	Stream, Packed int64 // bytes of the recording and of each history, and of each when compressed
	File, Files    int64 // bytes of one file of a plugin's, and of all
	Count          int   // of those files
	Items          int   // of a history
}

// UsualLimits suit the memory that the chart gives the bus's pod, in which the command runs.
func UsualLimits() Limits {
	return Limits{Stream: 512 << 20, Packed: 32 << 20, File: 16 << 20, Files: 256 << 20, Count: 2000, Items: 10_000}
}

// Input is where a bundle's content comes from. It is never a configuration file or the environment.
type Input struct {
	Node    *status.Node
	Chips   []npu.ChipID // none for all
	Since   time.Time    // zero for all that is known
	Version string
	Policy  *pb.Policy // in force, or nil
	Past    history.Source
	// Record gives the node's recording, and OutputDir holds the plugins' folders. Through the hub there is neither.
	Record    func(since time.Time) (replay.Recording, error)
	OutputDir string
	Secrets   []string // see [Secrets]
	Limits    Limits
}

// Name is that of the one folder in the archive.
func (in Input) Name() string {
	name := "npuguard-" + in.Node.Node
	if len(in.Chips) == 1 {
		name += fmt.Sprint("-chip", in.Chips[0])
	}
	return name + in.Node.Time.UTC().Format("-20060102T150405Z")
}

type builder struct {
	Input
	archive *archive
	scrub   scrubber
	past    source
	lacks   []string
}

// Write writes the bundle, and returns in sentences what it lacks. After an error w holds no whole archive.
func Write(ctx context.Context, w io.Writer, in Input) (lacks []string, _ error) {
	b := &builder{Input: in, archive: newArchive(w, in.Name(), in.Node.Time, in.Limits), scrub: newScrubber(in.Secrets), lacks: []string{}}
	b.past = source{in.Past, b.scrub, in.Chips, map[string]bool{}}
	steps := []func(context.Context) error{b.addStatus, b.addPolicy, b.addHistory}
	if in.Record != nil {
		steps = append(steps, b.addRecording, b.addOutput)
	} else {
		b.lack("The recording and the plugins' files, which the hub does not have: for those, run the command on the node.")
	}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	if err := b.archive.add("summary.txt", []byte(b.summary())); err != nil {
		return nil, err
	}
	return b.lacks, b.archive.close()
}

func (b *builder) addStatus(context.Context) error {
	if b.Node.Stale != "" {
		b.lack("A fresh state of the chips, as %s.", b.Node.Stale)
	}
	var nameless []npu.ChipID
	for _, c := range b.Node.Chips {
		if c.Part == nil && (len(b.Chips) == 0 || slices.Contains(b.Chips, c.ID)) {
			nameless = append(nameless, c.ID)
		}
	}
	if len(nameless) > 0 {
		b.lack("The die id and serial number of %s, which the driver has not given.", words.Chips(nameless))
	}
	var data bytes.Buffer
	if err := term.JSON(&data, b.Node, "  "); err != nil {
		return err
	}
	return b.archive.add("status.json", b.scrub.json(data.Bytes()))
}

func (b *builder) addPolicy(context.Context) error {
	if b.Policy.GetTable() == nil {
		b.lack("The policy, as the upgrader has saved none.")
		return nil
	}
	files, err := policy.Files(b.Policy)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		err = errors.Join(err, b.archive.add("policy/"+name, files[name]))
	}
	return err
}

func (b *builder) addHistory(ctx context.Context) error {
	for _, name := range []string{"history.txt", "history.json"} {
		folded := name == "history.txt"
		r, err := history.Open(ctx, b.past, history.Query{Since: b.Since, Chips: b.Chips, Limit: b.Limits.Items, Fold: folded})
		if err != nil {
			return err
		}
		switch err := b.archive.stream(name, func(w io.Writer) error {
			if !folded {
				return r.WriteJSON(ctx, w, nil)
			}
			p := term.NewPrinter(w)
			return errors.Join(chronicle.History(ctx, p, &status.Node{Node: b.Node.Node, Time: b.Node.Time, Chips: b.Node.Chips}, r), p.Err())
		}); {
		case errors.Is(err, errTooLarge):
			b.lack("%s, which is too large: choose a shorter --since.", name)
		case err != nil:
			return err
		case r.Omitted > 0:
			b.lack("%s of %s, which keeps %d.", words.Count(r.Omitted, "older item"), name, b.Limits.Items)
		}
	}
	return nil
}

// addRecording takes the longest period that fits. The shortest is from the newest checkpoint.
func (b *builder) addRecording(ctx context.Context) error {
	const day = 24 * time.Hour
	for i, since := range []time.Time{b.Since, b.Node.Time.Add(-7 * day), b.Node.Time.Add(-day), b.Node.Time} {
		if i > 0 && !since.After(b.Since) {
			continue
		}
		rec, err := b.Record(since)
		if err == nil {
			err = b.archive.stream("recording.json", func(w io.Writer) error { return b.scrubbed(ctx, rec).WriteFile(w) })
		}
		switch {
		case errors.Is(err, errTooLarge):
			continue
		case errors.Is(err, replay.ErrNoStart):
			b.lack("The recording, as %v.", err)
			return nil
		case err == nil && i > 0:
			b.lack("The recording from before the last checkpoint before %s, as the whole is too large.", since.Format("2006-01-02 15:04 MST"))
		}
		return err
	}
	b.lack("The recording, which is too large even from the newest checkpoint.")
	return nil
}

func (b *builder) scrubbed(ctx context.Context, rec replay.Recording) replay.Recording {
	facts := rec.Facts
	if rec.Start != nil {
		b.past.take(rec.Start)
	}
	rec.Facts = func(visit func(*pb.Fact, float64) error) error {
		return facts(func(f *pb.Fact, done float64) error {
			b.past.take(f)
			return errors.Join(visit(f, done), ctx.Err())
		})
	}
	return rec
}
