// Package configfile reads the configuration files as people save them, and says when they change.
//
// It knows encodings, syntax and positions. What the fields mean is left to the packages policy and
// pluginlist. A form with one clear meaning is accepted, with a warning if the Ascend Device Plugin
// would not read it alike; anything ambiguous is an error that names its line and column.
package configfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// The files of a configuration directory.
const (
	TableName   = "faultCode.json"
	RulesName   = "faultCustomization.json"
	PluginsName = "hotResetPluginConfiguration.json"
	WordsName   = "kg-config.json"
	WebhookName = "webhookTemplate.json"
	SwitchName  = "SwitchFaultCode.json"
	HangName    = "hangDetectionConfig.json"
	NamesName   = "deviceNameCustomization.json"
)

// Names lists the files of a configuration directory.
func Names() []string {
	return []string{TableName, RulesName, PluginsName, WordsName, WebhookName, SwitchName, HangName, NamesName}
}

// Limits past which a file is refused before it is parsed.
const (
	MaxBytes = 4 << 20
	MaxDepth = 64
	// MaxValues bounds memory: a parsed value takes some hundred bytes, and its text as few as two.
	MaxValues = 200_000
)

var (
	// ErrTooLarge means that a file is longer than MaxBytes.
	ErrTooLarge = fmt.Errorf("larger than %d MiB", MaxBytes>>20)
	// ErrNotRegular means that a directory, pipe or device stands where a file should.
	ErrNotRegular = errors.New("not a regular file")
)

// Source is the bytes of a file, or the reason that there are none.
type Source struct {
	// Name is what problems call the file.
	Name string
	Data []byte
	Err  error
	// Thorough adds the warnings of [Value.Notef], for a person who has asked for a check.
	Thorough bool
}

// Missing reports whether there is no such file, as opposed to one that cannot be read.
func (s Source) Missing() bool { return errors.Is(s.Err, fs.ErrNotExist) }

// Read reads a regular file of at most MaxBytes, following links. It never waits for a pipe.
func Read(path string) Source {
	src := Source{Name: filepath.Base(path)}
	f, err := Open(path)
	if err == nil {
		defer f.Close()
		src.Data, err = ReadAll(f)
	}
	src.Err = withoutPath(err)
	return src
}

// withoutPath leaves out what is in the problem already.
func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

// Open opens a regular file, following links. It never waits for a pipe.
func Open(path string) (*os.File, error) {
	// Without O_NONBLOCK, opening a pipe waits for a writer.
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, withoutPath(err)
	}
	info, err := f.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = ErrNotRegular
	}
	if err != nil {
		_ = f.Close()
		return nil, withoutPath(err)
	}
	return f, nil
}

// ReadAll reads r to its end, or gives ErrTooLarge once it has passed MaxBytes.
func ReadAll(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxBytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > MaxBytes {
		return nil, ErrTooLarge
	}
	return data, nil
}
