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
	theirs := []metal3.Removal{{MachineAddress: old[0]}}
	ours := []metal3.Removal{{MachineAddress: old[0], Ours: true}}
	const forbidden, conflict, refused = http.StatusForbidden, http.StatusConflict, http.StatusBadRequest
	for name, c := range map[string]struct {
		was     []metal3.MachineAddress
		removed []metal3.Removal
		// The request with the number failing gets the status.
		failing, status int
		want            string
	}{
		"a change":          {old, ours, 0, 0, "0:old+new+removed(old) 1:status 2:new+removed(old)"},
		"a blank":           {nil, nil, 0, 0, "0:new 1:status"},
		"an undone write":   {next, nil, 0, 0, "0:status"},
		"a lost race":       {old, nil, 1, conflict, "0:old+new failed"},
		"a later one":       {old, nil, 2, conflict, "0:old+new 1:status failed"},
		"one at the end":    {old, nil, 3, conflict, "0:old+new 1:status 2:new"},
		"no permission":     {nil, nil, 1, forbidden, "0:new 0:status " + string(OptionalForbidden)},
		"a webhook refuses": {nil, ours, 1, refused, "0:new+removed(old) 0:status " + string(Failing)},

		"a removal is kept first":   {next, theirs, 0, 0, "0:new+removed(old) 1:status"},
		"and waits until it can be": {next, theirs, 1, refused, "0:new+removed(old) failed " + string(Failing)},
		"unless it never could be":  {next, theirs, 1, forbidden, "0:new+removed(old) 0:status " + string(OptionalForbidden)},
	} {
		var got []string
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			meta := decode[metav1.PartialObjectMetadata](body)
			var marked []string
			for _, entry := range readMark(&meta).Entries {
				marked = append(marked, entry.Address)
			}
			for _, entry := range readMark(&meta).Removed {
				marked = append(marked, "removed("+entry.Address+")")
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
		plan.Removed = c.removed
		if err := s.Patch(t.Context(), plan, Meta{Identity: Identity{Version: "0"}}); err != nil {
			got = append(got, "failed")
		}
		for _, missing := range s.MissingPermissions() {
			got = append(got, string(missing.Kind))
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
		if got := readMark(&metav1.ObjectMeta{Annotations: map[string]string{markKey: text}}); len(got.Entries) != want {
			t.Errorf("%s: got %v", text, got)
		}
	}
}

func TestTheMarkOfAnEarlierReleaseOpensAndThatReleaseReadsOurs(t *testing.T) {
	const entries = `{"version":1,"entries":[{"type":"InternalIP","address":"192.0.2.10"}]`
	m := readMark(&metav1.ObjectMeta{Annotations: map[string]string{markKey: entries + `}`}})
	if got := string(encode(newMark(m.Entries, m.Removed))); got != entries+`}` {
		t.Errorf("got %s", got)
	}
	removal := metal3.Removal{MachineAddress: metal3.MachineAddress{Type: "InternalIP", Address: "192.0.2.9"}, MAC: "a"}
	text := encode(newMark(m.Entries, []metal3.Removal{removal}))
	if want := entries + `,"removed":[{"type":"InternalIP","address":"192.0.2.9","mac":"a"}]}`; string(text) != want {
		t.Errorf("got  %s\nwant %s", text, want)
	}
	earlier := decode[struct {
		Version int
		Entries []metal3.MachineAddress
	}](text)
	if earlier.Version != 1 || len(earlier.Entries) != 1 {
		t.Errorf("the earlier release reads %+v", earlier)
	}
}
