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

func TestAKubeconfigIsParsedAgainOnlyAfterAChange(t *testing.T) {
	dir := t.TempDir()
	write := func(name, content string) {
		if err := os.WriteFile(dir+"/"+name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	const content = "{current-context: c, contexts: [{name: c, context: {cluster: c}}], " +
		"clusters: [{name: c, cluster: {server: 'https://127.0.0.1:1', certificate-authority: ca}}]}"
	write("kubeconfig", content)
	write("ca", "one")
	cn := NewConnector(Options{Kubeconfig: dir + "/kubeconfig"})
	last, err := cn.load(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	for i, step := range []struct {
		change            func()
		isParsed, differs bool
	}{
		{func() {}, true, false},
		{func() {}, false, false},
		{func() { write("ca", "two") }, true, true},
		{func() { write("kubeconfig", strings.Replace(content, ":1'", ":2'", 1)) }, true, true},
		{func() {}, false, false},
	} {
		step.change()
		before := last
		last, err = cn.loadIfChanged(t.Context(), last)
		if err != nil || (last.config != before.config) != step.isParsed || (last.digest != before.digest) != step.differs {
			t.Fatalf("step %d: got %+v, %v", i, last, err)
		}
	}
}
