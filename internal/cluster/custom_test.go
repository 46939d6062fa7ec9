package cluster

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/nodevouch/nodevouch/internal/rbac"
	"github.com/nodevouch/nodevouch/metal3"
)

func TestAnOddShapeCostsOnlyItsOwnField(t *testing.T) {
	got := decode[machine]([]byte(`{"spec": {"providerSpec": {"value": [1]}, "providerID": "id"},
		"status": {"providerStatus": {"instanceID": 7}, "nodeRef": {"name": "node"}}}`)).convert(&metav1.ObjectMeta{})
	if diff := cmp.Diff(metal3.Machine{ProviderID: "id", Node: "node"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestBareMetalHostsThatAreLeftAlone(t *testing.T) {
	const prefix = "baremetalhost.metal3.io/"
	for _, c := range []struct {
		annotation, status string
		want               metal3.BareMetalHost
	}{
		{prefix + "detached", `{}`, metal3.BareMetalHost{NoHardware: true, Detached: true}},
		{"", `{"operationalStatus": "detached"}`, metal3.BareMetalHost{NoHardware: true, Detached: true}},
		{prefix + "paused", `{}`, metal3.BareMetalHost{NoHardware: true, Paused: true}},
		{"", `{"errorType": "odd", "hardware": {"nics": [{"mac": "m", "ip": "i", "name": "n", "pxe": true}]}}`,
			metal3.BareMetalHost{ErrorType: "odd", NICs: []metal3.NIC{
				{MAC: "m", IP: "i", Name: "n", Rest: `{"mac": "m", "ip": "i", "name": "n", "pxe": true}`},
			}}},
	} {
		meta := &metav1.ObjectMeta{Annotations: map[string]string{c.annotation: ""}}
		got := decode[bareMetalHost]([]byte(`{"status": ` + c.status + `}`)).convert(meta)
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Error(diff)
		}
	}
}

func TestARefusalOfMachines(t *testing.T) {
	for name, c := range map[string]struct{ patching, starting, missing bool }{
		"is no error where they are optional": {missing: true},
		"is an error where they are needed":   {patching: true},
		"is an error from a starting server":  {starting: true},
	} {
		t.Run(name, func(t *testing.T) {
			var refused atomic.Bool
			answers := map[string]string{
				"/version":                           `{"gitVersion": "v1.34.0"}`,
				"/readyz":                            "ok",
				"/apis":                              `{"groups": [{"name": "machine.openshift.io"}]}`,
				"/apis/machine.openshift.io/v1beta1": `{"resources": [{"name": "machines"}]}`,
			}
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				answer, ok := answers[r.URL.Path]
				if !ok || c.starting && refused.Load() && r.URL.Path == "/readyz" {
					refused.Store(true)
					w.WriteHeader(http.StatusForbidden)
				}
				_, _ = w.Write([]byte(answer))
			}))
			defer server.Close()
			opts := Options{Jobs: rbac.Jobs{Machines: true, Patching: c.patching}, Changed: func() {}}
			s, err := connect(t.Context(), access{config: &rest.Config{Host: server.URL}}, opts)
			if err != nil {
				t.Fatal(err)
			}
			defer s.close()
			await(t.Context(), callTimeout, s.hasReadAll)
			_, err = s.machines.list()
			if (err == nil) != c.missing || (len(s.MissingPermissions()) == 1) != c.missing || c.missing && len(s.probeNow) > 0 {
				t.Errorf("got %v, the missing %v and %d probes", err, s.MissingPermissions(), len(s.probeNow))
			}
		})
	}
}
