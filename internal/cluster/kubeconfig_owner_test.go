package cluster

import (
	"errors"
	"os"
	"strings"
	"testing"
)

func TestAFoundKubeconfigIsCheckedAtEachRead(t *testing.T) {
	path := t.TempDir() + "/kubeconfig"
	const content = "{current-context: c, contexts: [{name: c, context: {cluster: c}}], " +
		"clusters: [{name: c, cluster: {server: 'http://127.0.0.1:1'}}]}"
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	found := NewConnector(Options{Kubeconfig: path, CheckOwners: true})
	if err := found.serve(t.Context()); err == nil || found.ServerAddr().String() != "127.0.0.1" {
		t.Errorf("got %v, after trying %s", err, found.ServerAddr())
	}
	if err := os.Chmod(path, 0o666); err != nil {
		t.Fatal(err)
	}
	_, err := found.load(t.Context())
	if !errors.As(err, &PermanentError{}) || !strings.Contains(err.Error(), "other users may write to "+path) {
		t.Errorf("once anybody may write it, got %v", err)
	}
	if _, err := NewConnector(Options{Kubeconfig: path}).load(t.Context()); err != nil {
		t.Errorf("a kubeconfig that was named gives %v", err)
	}
}
