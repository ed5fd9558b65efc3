package replay

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/npuguard/npuguard/internal/host/wakeup"
)

// FromFiles reads recordings. A path is a file, "-" for stdin, or a folder. What cannot be read is among the lacks. Close the source.
func FromFiles(ctx context.Context, paths []string, stdin io.Reader, progress func(done float64)) (*Source, error) {
	s := &Source{}
	var files []string
	for _, path := range paths {
		files = append(files, s.find(path)...)
	}
	piped := false
	for i, path := range files {
		if path == "-" && piped {
			continue
		}
		piped = piped || path == "-"
		lack := Lack{File: FileName(path), Cause: Damaged}
		err := WithFile(ctx, path, stdin, func(rec Recording) error {
			lack.Node = rec.Node
			return s.add(ctx, rec, lack.File)
		})
		var unopened *fs.PathError
		var other formatError
		switch progress(float64(i+1) / float64(len(files))); {
		case ctx.Err() != nil || isSpoolError(err):
			_ = s.Close()
			return nil, cmp.Or(ctx.Err(), err)
		case err == nil:
			continue
		case errors.As(err, &unopened):
			lack.Cause, err = Missing, unopened.Err
		case errors.As(err, &other) && other.format > format:
			lack.Cause = TooNew
		}
		lack.Text = err.Error()
		s.Lacks = append(s.Lacks, lack)
	}
	s.dropOverlaps()
	s.settle()
	return s, nil
}

// find returns the path, or for a folder every .json file in and below it. Of an unpacked bundle it takes only the recording.
func (s *Source) find(path string) (files []string) {
	if !IsFolder(path) {
		return []string{path}
	}
	// The separator has a link to a folder followed.
	_ = filepath.WalkDir(path+string(filepath.Separator), func(at string, d fs.DirEntry, err error) error {
		switch inBundle := filepath.Join(at, bundleFile); {
		case err != nil:
			s.Lacks = append(s.Lacks, Lack{File: at, Cause: Missing, Text: err.Error()})
		case d.IsDir() && isFile(inBundle) && isFile(filepath.Join(at, bundleSummary)):
			files = append(files, inBundle)
			return fs.SkipDir
		case strings.HasSuffix(at, ".json") && isFile(at):
			files = append(files, at)
		}
		return nil
	})
	if len(files) == 0 {
		s.Lacks = append(s.Lacks, Lack{File: path, Cause: Missing, Text: "the folder has no .json file"})
	}
	return files
}

// The files by which an unpacked bundle is known.
const (
	bundleFile    = "recording.json"
	bundleSummary = "summary.txt"
)

// IsFolder reports whether the path stands for the recordings in a folder.
func IsFolder(path string) bool {
	info, err := os.Stat(path)
	return path != "-" && err == nil && info.IsDir()
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// FileName is what a path is called in messages.
func FileName(path string) string {
	if path == "-" {
		return "standard input"
	}
	return path
}

// WithFile hands on the recording in a file, or with "-" in stdin. It can be run once, before use returns.
func WithFile(ctx context.Context, path string, stdin io.Reader, use func(Recording) error) error {
	in, size := stdin, int64(0)
	if path != "-" {
		f, err := os.Open(path)
		if err != nil {
			return err
		}
		defer f.Close()
		info, err := f.Stat()
		if err != nil {
			return err
		}
		in, size = f, info.Size()
	}
	piped := wakeup.Reader(ctx, in)
	defer piped.Close()
	rec, err := ReadFile(piped, size)
	if err != nil {
		return err
	}
	return use(rec)
}
