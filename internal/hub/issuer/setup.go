package issuer

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/npuguard/npuguard/internal/hub"
	"github.com/npuguard/npuguard/internal/hub/admin"
	"github.com/npuguard/npuguard/internal/kube"
)

// Setup is [admin.Keys.Configure] with the folders kept in Kubernetes: "secret" in the Secret NAME-keys, "server" in
// the Secret NAME-server, and the CA's certificate in the Secret NAME-ca. Keys that are there stay.
// The servers are told to refuse what an issuer gives to the revoked: see [admin.Keys.Bar].
func Setup(ctx context.Context, client *kube.Client, namespace, name string, plan admin.Plan, revoked []hub.Identity) error {
	api, err := coreclient.NewForConfig(client.Config())
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "npuguard-hub")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	keys, secrets := admin.Keys(dir), api.Secrets(namespace)
	// The keys are stored first, so that nothing is ever signed by one that was lost.
	err = put(ctx, secrets, name+"-keys", func(s *corev1.Secret) (err error) {
		err = os.Mkdir(keys.SecretDir(), 0o700)
		for file, text := range s.Data { // the API server allows no separator in a key
			err = errors.Join(err, os.WriteFile(filepath.Join(keys.SecretDir(), file), text, 0o600))
		}
		if err == nil {
			err = keys.Configure(plan)
		}
		if err == nil {
			err = keys.Bar(revoked)
		}
		if err == nil {
			s.Data, err = readFolder(keys.SecretDir())
		}
		return err
	})
	if err != nil {
		return err
	}
	server, err := readFolder(keys.ServerDir())
	if err != nil {
		return err
	}
	ca := filepath.Base(keys.CA())
	store := func(suffix string, files map[string][]byte) error {
		return put(ctx, secrets, name+suffix, func(s *corev1.Secret) error { s.Data = files; return nil })
	}
	// The certificate is public, but a node's cmwriter could replace a ConfigMap of it.
	return errors.Join(store("-server", server), store("-ca", map[string][]byte{ca: server[ca]}))
}

// put changes the Secret, or makes it. It fails if another has written it meanwhile.
func put(ctx context.Context, secrets coreclient.SecretInterface, name string, change func(*corev1.Secret) error) error {
	object, err := secrets.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		object, err = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}}, nil
	}
	if err == nil {
		err = change(object)
	}
	if err == nil && object.ResourceVersion == "" {
		_, err = secrets.Create(ctx, object, metav1.CreateOptions{})
	} else if err == nil {
		_, err = secrets.Update(ctx, object, metav1.UpdateOptions{})
	}
	if err != nil {
		return fmt.Errorf("write %s: %w", name, err)
	}
	return nil
}

func readFolder(dir string) (map[string][]byte, error) {
	entries, err := os.ReadDir(dir)
	files := map[string][]byte{}
	for _, e := range entries {
		text, bad := os.ReadFile(filepath.Join(dir, e.Name()))
		files[e.Name()], err = text, errors.Join(err, bad)
	}
	return files, err
}
