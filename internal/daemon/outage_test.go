package daemon

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/sirupsen/logrus/hooks/test"

	"github.com/nodevouch/nodevouch/hypervisor"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/hypervisor/probe"
	"github.com/nodevouch/nodevouch/internal/config"
	"github.com/nodevouch/nodevouch/test/fixture"
)

func TestAnOutageLogsItsStartARareReminderAndItsEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, hook := test.NewNullLogger()
		n, l := newStatusLog(log), fixture.New()
		causes := []string{
			"dial tcp 192.0.2.1:16509: connect: connection refused",
			"read tcp 192.0.2.2:%d->192.0.2.1:16509: connection reset by peer",
		}
		for i := range 25 * 30 {
			l.Records.Err = inventory.Problem{Kind: "gone", Found: causes[0]}
			if i%2 == 1 {
				l.Records.Err = inventory.Problem{Kind: "gone", Found: fmt.Sprintf(causes[1], 40000+i)}
			}
			n.logOutages(facts{}, l.Join())
			time.Sleep(2 * time.Second)
		}
		l.Records.Err = nil
		for range 2 {
			n.logOutages(facts{}, l.Join())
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
		options := Options{Sources: hypervisor.Open(hypervisor.Settings{}), Log: log}
		d := New(config.Config{Kubeconfig: t.TempDir() + "/late"}, options)
		d.newProber = func(probe.Settings) prober { return &fakeProber{} }
		d.connect(t.Context())
		defer d.disconnect()
		started := time.Now()
		d.loop(t.Context(), func(p pass) (time.Duration, bool) {
			if p.facts.workload != nil || d.Stuck() != "" {
				t.Errorf("with the cluster away: %q", d.Stuck())
			}
			return idleInterval, time.Since(started) < time.Hour
		})
		if time.Sleep(maxStall + time.Second); d.Stuck() == "" {
			t.Error("no pass is made, and nothing says so")
		}
	})
}

func TestFreshUntil(t *testing.T) {
	start := time.Now()
	at := func(asked, done float64) span {
		return span{
			start.Add(time.Duration(asked * float64(time.Second))), start.Add(time.Duration(done * float64(time.Second))),
		}
	}
	for name, c := range map[string]struct {
		a, b span
		want time.Duration
	}{
		"both are quick": {at(0, 0.1), at(0, 0.2), 2 * time.Second},
		"a slow one does not stretch a quick one": {at(0, 0.1), at(0, 5), 2 * time.Second},
		"so the quick one is made again":          {at(5, 5.1), at(0, 5), 7 * time.Second},
		"both are slow":                           {at(0, 4), at(0, 5), 6 * time.Second},
		"a slow one waits for one made again":     {at(5, 7), at(0, 5), 8 * time.Second},
		"the process was stopped in both":         {at(0, 60), at(0, 60), 0},
	} {
		if got := freshUntil(c.a, c.b).Sub(start); got != c.want || !freshUntil(c.b, c.a).Equal(freshUntil(c.a, c.b)) {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
