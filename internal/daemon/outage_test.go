package daemon

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/sirupsen/logrus/hooks/test"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/config"
	"github.com/nodevouch/nodevouch/test/fixture"
)

func TestAnOutageLogsItsStartARareReminderAndItsEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, hook := test.NewNullLogger()
		n, l := newNarrator(log, false), fixture.New()
		causes := []string{
			"dial tcp 192.0.2.1:16509: connect: connection refused",
			"read tcp 192.0.2.2:%d->192.0.2.1:16509: connection reset by peer",
		}
		for i := range 25 * 30 {
			l.Records.Err = inventory.Problem{Kind: "gone", Found: causes[0]}
			if i%2 == 1 {
				l.Records.Err = inventory.Problem{Kind: "gone", Found: fmt.Sprintf(causes[1], 40000+i)}
			}
			n.tellOutages(sessions{}, observation{inventory: l.Join()})
			time.Sleep(patientPace)
		}
		l.Records.Err = nil
		for range 2 {
			n.tellOutages(sessions{}, observation{inventory: l.Join()})
		}
		var got []string
		for _, entry := range hook.AllEntries() {
			got = append(got, entry.Message)
		}
		refused := "libvirt does not answer: " + causes[0]
		if diff := cmp.Diff([]string{
			"waiting for the hosts: " + refused,
			"still waiting for the hosts after 10 min: " + refused,
			"still waiting for the hosts after 20 min: " + refused,
			"the hosts are back after 25 min",
		}, got); diff != "" {
			t.Error(diff)
		}
	})
}

func TestOnlyALoopThatStandsStillIsStuck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, _ := test.NewNullLogger()
		d := New(config.Config{Kubeconfig: t.TempDir() + "/late"}, log)
		defer d.connect(t.Context())()
		started := time.Now()
		d.loop(t.Context(), func(s sessions) (time.Duration, bool) {
			if s.nodes != nil || d.Stuck() != "" {
				t.Errorf("with the cluster away: %q", d.Stuck())
			}
			return idlePace, time.Since(started) < time.Hour
		})
		if time.Sleep(maxStall + time.Second); d.Stuck() == "" {
			t.Error("no pass is made, and nothing says so")
		}
	})
}

func TestExpiry(t *testing.T) {
	start := time.Now()
	at := func(asked, done float64) reading {
		return reading{
			start.Add(time.Duration(asked * float64(time.Second))), start.Add(time.Duration(done * float64(time.Second))),
		}
	}
	for name, c := range map[string]struct {
		a, b reading
		want time.Duration
	}{
		"both are quick": {at(0, 0.1), at(0, 0.2), 2 * time.Second},
		"a slow one does not stretch a quick one": {at(0, 0.1), at(0, 5), 2 * time.Second},
		"so the quick one is made again":          {at(5, 5.1), at(0, 5), 7 * time.Second},
		"both are slow":                           {at(0, 4), at(0, 5), 6 * time.Second},
		"a slow one waits for one made again":     {at(5, 7), at(0, 5), 8 * time.Second},
		"the process was stopped in both":         {at(0, 60), at(0, 60), 0},
	} {
		if got := expiry(c.a, c.b).Sub(start); got != c.want || !expiry(c.b, c.a).Equal(expiry(c.a, c.b)) {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
