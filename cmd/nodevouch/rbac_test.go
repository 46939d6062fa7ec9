package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func rbacOutput(t *testing.T, wantStatus int, flags ...string) (string, string) {
	t.Helper()
	var stdout, stderr strings.Builder
	if status := execute(t.Context(), append([]string{"rbac"}, flags...), &stdout, &stderr); status != wantStatus {
		t.Fatalf("rbac %s: status %d\n%s", flags, status, &stderr)
	}
	return stdout.String(), stderr.String()
}

func TestShippedRBACIsTheDefaultOutput(t *testing.T) {
	shipped, err := os.ReadFile("../../configs/rbac.yaml")
	if err != nil {
		t.Fatal(err)
	}
	printed, _ := rbacOutput(t, 0)
	if diff := cmp.Diff(string(shipped), printed); diff != "" {
		t.Errorf("run `go run ./cmd/nodevouch rbac >configs/rbac.yaml`:\n%s", diff)
	}
}

type rbacObject struct {
	Kind     string
	Metadata struct{ Name, Namespace string }
	Rules    []struct{ Resources, Verbs []string }
	Subjects []struct{ Kind, Name, Namespace string }
}

func rbacObjects(t *testing.T, flags ...string) []rbacObject {
	t.Helper()
	printed, _ := rbacOutput(t, 0, append(flags, "-o", "json")...)
	var list struct{ Items []rbacObject }
	if err := json.Unmarshal([]byte(printed), &list); err != nil {
		t.Fatal(err)
	}
	return list.Items
}

func TestRBACFollowsTheJobs(t *testing.T) {
	const (
		nodes    = "certificatesigningrequests nodes egressips hostsubnets infrastructures services get:configmaps "
		hosts    = "baremetalhosts machines machines "
		machines = hosts + "hardwaredata "
		approve  = "update:certificatesigningrequests/approval approve:signers get:configmaps list:clusterrolebindings "
		patch    = "patch:machines/status patch:baremetalhosts/status patch:machines patch:baremetalhosts create:events "
		leases   = "kube-node-lease/leases kube-system/configmaps "
		store    = "kube-system/create,patch:configmaps "
		events   = store + "default/create:events "
	)
	config := filepath.Join(t.TempDir(), "nodevouch.yaml")
	if err := os.WriteFile(config, []byte("approve: false\nnetwork: lab\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for flags, want := range map[string]string{
		"":                        nodes + machines + approve + patch + leases + store,
		"--dry-run":               nodes + machines + leases,
		"--config=" + config:      nodes + machines + patch + leases,
		"--patch-addresses=false": nodes + hosts + approve + leases + events,
		"--approve=false --patch-addresses=false": nodes + hosts + leases,
		"--for workload":                           nodes + approve + leases + events,
		"--machines-kubeconfig absent":             nodes + approve + leases + events,
		"--for management":                         machines + patch,
		"--for management --patch-addresses=false": hosts,
	} {
		var got string
		for _, o := range rbacObjects(t, strings.Fields(flags)...) {
			for _, rule := range o.Rules {
				verbs := strings.TrimPrefix(strings.Join(rule.Verbs, ",")+":", "list,watch:")
				got += strings.TrimPrefix(o.Metadata.Namespace+"/"+verbs+strings.Join(rule.Resources, ",")+" ", "/")
			}
		}
		if got != want {
			t.Errorf("rbac %s:\ngot  %s\nwant %s", flags, got, want)
		}
	}
}

func TestRBACSubjects(t *testing.T) {
	for flag, want := range map[string]string{
		// The cluster has a role named admin, which must stay as it is.
		"--service-account=no:admin": "nodevouch:no:admin [{ServiceAccount admin no}]",
		"--for=management":           "nodevouch-machines [{ServiceAccount nodevouch kube-system}]",
		"--user=a/b%\n\"é: x":        "nodevouch:a~2Fb~25~0A~22~C3~A9~3A+x [{User a/b%\n\"é: x }]",
	} {
		objects := rbacObjects(t, flag)
		binding := objects[len(objects)-1]
		if got := fmt.Sprint(binding.Metadata.Name, " ", binding.Subjects); got != want {
			t.Errorf("rbac %s: got %q, want %q", flag, got, want)
		}
	}
	for flags, want := range map[string]string{
		"--service-account nodevouch":    "is not NAMESPACE:NAME",
		"--user a --service-account b:c": "not both",
		"--user=":                        "the value is empty",
		"--for both":                     "not one of workload, management",
	} {
		stdout, stderr := rbacOutput(t, exitUsage, strings.Fields(flags)...)
		if stdout != "" || !strings.Contains(stderr, want) {
			t.Errorf("rbac %s: got %q and %q, want %q", flags, stdout, stderr, want)
		}
	}
}

func TestRBACKeepsAnOddUserText(t *testing.T) {
	for user, want := range map[string]string{
		"a\u009b\u202e": `"name": "a\u009b\u202e"`,
		"a\xff":         `"a\xff" is not UTF-8`,
	} {
		var out strings.Builder
		execute(t.Context(), []string{"rbac", "-o", "json", "--user", user}, &out, &out)
		if !strings.Contains(out.String(), want) {
			t.Errorf("want %s in:\n%+q", want, &out)
		}
	}
	// Unquoted, kubectl would read "no" as false.
	for user, want := range map[string]string{"a\u202e": `name: "a\u202e"`, "no": `name: "no"`} {
		if out, _ := rbacOutput(t, 0, "--user", user); !strings.Contains(out, want) {
			t.Errorf("want %s in:\n%+q", want, out)
		}
	}
}
