package cluster

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/nodevouch/nodevouch/metal3"
)

func TestTheMarkCoversOurEntriesWhereverAPatchEnds(t *testing.T) {
	old, next := []metal3.MachineAddress{{Address: "old"}}, []metal3.MachineAddress{{Address: "new"}}
	const forbidden, conflict = http.StatusForbidden, http.StatusConflict
	for name, c := range map[string]struct {
		was []metal3.MachineAddress
		// The request with the number failing gets the status.
		failing, status int
		want            string
	}{
		"a change":          {old, 0, 0, "0:old+new 1:status 2:new"},
		"a blank":           {nil, 0, 0, "0:new 1:status"},
		"an undone write":   {next, 0, 0, "0:status"},
		"a lost race":       {old, 1, conflict, "0:old+new failed"},
		"a later one":       {old, 2, conflict, "0:old+new 1:status failed"},
		"one at the end":    {old, 3, conflict, "0:old+new 1:status 2:new"},
		"no permission":     {nil, 1, forbidden, "0:new 0:status " + string(OptionalForbidden)},
		"a webhook refuses": {nil, 1, http.StatusBadRequest, "0:new 0:status " + string(Failing)},
	} {
		var got []string
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			meta := decode[metav1.PartialObjectMetadata](body)
			var marked []string
			for _, entry := range readMark(&meta) {
				marked = append(marked, entry.Address)
			}
			_, subresource, _ := strings.Cut(r.URL.Path, "/m/")
			got = append(got, meta.ResourceVersion+":"+subresource+strings.Join(marked, "+"))
			w.Header().Set("Content-Type", "application/json")
			if len(got) == c.failing {
				w.WriteHeader(c.status)
				return
			}
			_, _ = fmt.Fprintf(w, `{"apiVersion": "v1", "kind": "Machine", "metadata": {"resourceVersion": "%d"}}`, len(got))
		}))
		t.Cleanup(server.Close)
		s := &Connection{dynamic: dynamic.NewForConfigOrDie(&rest.Config{Host: server.URL})}
		plan := metal3.Plan{Ref: metal3.Ref{Kind: metal3.KindMachine, Name: "m"}, WasWritten: c.was, Written: next}
		if err := s.Patch(t.Context(), plan, Meta{Identity: Identity{Version: "0"}}); err != nil {
			got = append(got, "failed")
		}
		for _, lack := range s.MissingPermissions() {
			got = append(got, string(lack.Kind))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAMarkThatCannotBeReadClaimsNothing(t *testing.T) {
	const entries = `"entries": [{"type": "Hostname", "address": "a"}]`
	for text, want := range map[string]int{
		`{"version": 1, ` + entries + `}`: 1, `{"version": 2, ` + entries + `}`: 0, `{"version": 1, ` + entries: 0, "": 0,
	} {
		if got := readMark(&metav1.ObjectMeta{Annotations: map[string]string{markKey: text}}); len(got) != want {
			t.Errorf("%s: got %v", text, got)
		}
	}
}
