package cmwriter

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/npuguard/npuguard/internal/testkit/bustest"
	"github.com/npuguard/npuguard/services/cmwriter/core"
)

// editedFile is a store that has written its file once, and the text that a person is about to save.
type editedFile struct {
	*fileStore
	t      *testing.T
	edited []byte
}

func newEditedFile(t *testing.T) editedFile {
	f := editedFile{fileStore: &fileStore{path: filepath.Join(t.TempDir(), "a.yaml"), name: "a"}, t: t}
	bustest.Must(t, f.write(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "a"}, Data: map[string]string{"by": "first"}}))
	text, err := os.ReadFile(f.path)
	bustest.Must(t, err)
	f.edited = bytes.Replace(text, []byte("first"), []byte("person"), 1)
	return f
}

func (f editedFile) object() *corev1.ConfigMap {
	object, err := f.read()
	bustest.Must(f.t, err)
	return object
}

func (f editedFile) writeAgain(by string) {
	object := f.object()
	object.Data["by"] = by
	bustest.Must(f.t, f.write(object))
}

func TestASaveAfterTheLastLookIsKept(t *testing.T) {
	for editor, save := range map[string]func(editedFile) error{
		"in place": func(f editedFile) error { return os.WriteFile(f.path, f.edited, 0o644) },
		"by a rename": func(f editedFile) error {
			return errors.Join(os.WriteFile(f.path+"~", f.edited, 0o644), os.Rename(f.path+"~", f.path))
		},
	} {
		for _, existed := range []bool{true, false} {
			f := newEditedFile(t)
			from, next := "", f.path+".next"
			if existed {
				from = f.object().ResourceVersion
			}
			bustest.Must(t, errors.Join(os.WriteFile(next, []byte("ours"), 0o644), save(f)))
			if err := f.replace(next, from, versionOf([]byte("ours"))); !errors.Is(err, core.ErrChanged) || f.object().Data["by"] != "person" {
				t.Errorf("a save %s gave %v and left %v", editor, err, f.object().Data)
			}
		}
	}
}

func TestASaveIntoTheReplacedFileIsKept(t *testing.T) {
	f := newEditedFile(t)
	open, err := os.OpenFile(f.path, os.O_WRONLY, 0)
	bustest.Must(t, err)
	defer open.Close()
	f.writeAgain("second")

	var seen sync.Map
	var following sync.WaitGroup
	ctx, stop := context.WithCancel(t.Context())
	defer following.Wait()
	defer stop()
	following.Go(func() {
		f.watch(ctx, func(object *corev1.ConfigMap, err error) {
			if err == nil && object != nil {
				seen.Store(object.Data["by"], true)
			}
		})
	})
	await := func(by string) {
		bustest.Eventually(t, "the version by "+by, func() bool { _, ok := seen.Load(by); return ok })
	}
	await("second")
	_, err = open.Write(f.edited)
	bustest.Must(t, err)
	await("person")
}

func TestWritesLeaveOneReplacedFileAndRoomForTheNext(t *testing.T) {
	f := newEditedFile(t)
	for _, by := range []string{"second", "third", "fourth"} {
		f.writeAgain(by)
	}
	if entries, _ := os.ReadDir(filepath.Dir(f.path)); len(entries) != 3 || f.object().Data["by"] != "fourth" {
		t.Errorf("the folder holds %v, and the file %v", entries, f.object().Data)
	}
}
