package labs

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sirupsen/logrus/hooks/test"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/internal/config"
	"github.com/nodevouch/nodevouch/internal/daemon"
	"github.com/nodevouch/nodevouch/internal/publish"
)

func TestClustersComeAndGo(t *testing.T) {
	dir := withFiles(t)
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		var calls []string
		note := func(text string) {
			mu.Lock()
			defer mu.Unlock()
			calls = append(calls, text)
		}
		slowToEnd := make(chan struct{})
		work := func(ctx context.Context, cfg config.Config, _ *daemon.Daemon) {
			note("+" + strings.TrimPrefix(cfg.ReportDir, "/report/"))
			<-ctx.Done()
			<-slowToEnd
		}
		log, _ := test.NewNullLogger()
		cfg := config.Config{Clusters: []string{dir + "/*/k"}, ReportDir: "/report"}
		g := NewGroup(cfg, Options{Log: log, Publisher: &publish.Publisher{}, Work: work})
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		// The sources are left out, since their watch of files would keep the test's clock from moving.
		after := func(wait time.Duration, want, problem string) {
			t.Helper()
			for end := time.Now().Add(wait); !time.Now().After(end); time.Sleep(findInterval) {
				g.update(ctx, Find(cfg.Clusters))
			}
			mu.Lock()
			defer mu.Unlock()
			if got := fmt.Sprint(calls, " ", namesOf(g.Labs())); got != want {
				t.Fatalf("got %q, want %q", got, want)
			}
			if got := strings.Join(g.Problems(), "\n"); !strings.Contains(got, problem) || problem == "" && got != "" {
				t.Fatalf("got the problems %q, want %q", got, problem)
			}
		}

		after(0, "[] ", "no kubeconfig matches")
		touch(t, dir+"/a/k")
		after(0, "[+a] a", "")
		otherClusters{g.nodes, "a"}.Announce([]inventory.OtherNode{{Node: "n"}}, true)

		// A file that is replaced is not a cluster that is gone.
		must(t, os.Remove(dir+"/a/k"))
		after(findInterval, "[+a] a", "no kubeconfig matches")
		touch(t, dir+"/a/k")
		after(time.Minute, "[+a] a", "")

		// A daemon that is slow to end holds up only the next one of its name.
		must(t, os.Remove(dir+"/a/k"))
		after(goneAfter+findInterval, "[+a] ", "no kubeconfig matches")
		touch(t, dir+"/a/k")
		touch(t, dir+"/b/k")
		after(time.Minute, "[+a +b] b", "")
		close(slowToEnd)
		after(findInterval, "[+a +b +a] a, b", "")
		if nodes := (otherClusters{g.nodes, "b"}).Nodes(); len(nodes) > 0 {
			t.Errorf("the cluster that is gone still has %v", nodes)
		}

		touch(t, dir+"/c/k")
		must(t, os.Chmod(dir+"/c", 0o777))
		after(0, "[+a +b +a] a, b", "other users may write to "+dir+"/c")

		// A search that hangs is a problem, but no reason to interrupt the clusters that are served.
		time.Sleep(2 * maxFindTime)
		if g.Stuck() != "" || !strings.Contains(fmt.Sprint(g.Problems()), findIsStuck) {
			t.Errorf("stuck: %q, with the problems %q", g.Stuck(), g.Problems())
		}
	})
}

func TestTheWaitForTheOthersEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		waited := func(o otherClusters) time.Duration {
			start := time.Now()
			o.AwaitFirstAnswers(t.Context())
			return time.Since(start)
		}
		table := newNodeTable([]string{"a", "hangs"}, firstAnswerWait)
		a := otherClusters{table, "a"}
		a.Announce([]inventory.OtherNode{{Node: "n"}}, true)
		if first, second := waited(a), waited(a); first != firstAnswerWait || second != 0 {
			t.Errorf("it waited %s, and then %s", first, second)
		}
		a.Announce(nil, false)
		if theirs := (otherClusters{table, "hangs"}).Nodes(); len(theirs) != 1 || len(a.Nodes()) != 0 {
			t.Errorf("the other sees %v, and it sees %v", theirs, a.Nodes())
		}

		alone := otherClusters{newNodeTable([]string{"a"}, firstAnswerWait), "a"}
		alone.Announce(nil, false)
		if waited(alone) != 0 {
			t.Error("it waited though all had answered")
		}
	})
}

func TestAScreenOfAllClustersWaitsForASlowOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, _ := test.NewNullLogger()
		work := func(ctx context.Context, _ config.Config, _ *daemon.Daemon) { <-ctx.Done() }
		g := NewGroup(config.Config{}, Options{Log: log, Publisher: &publish.Publisher{}, Work: work, ShowsAllAtOnce: true})
		g.update(t.Context(), []Lab{{Name: "quick"}, {Name: "slow"}})
		quick, slow := otherClusters{g.nodes, "quick"}, otherClusters{g.nodes, "slow"}
		quick.Announce(nil, true)
		time.AfterFunc(2*firstAnswerWait, func() { slow.Announce([]inventory.OtherNode{{Node: "n"}}, true) })
		if quick.AwaitFirstAnswers(t.Context()); len(quick.Nodes()) != 1 {
			t.Errorf("it went on with the Nodes %v", quick.Nodes())
		}
	})
}
