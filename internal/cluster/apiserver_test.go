package cluster

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/nodevouch/nodevouch/test/fixture"
)

func TestTheCertificatesOfEveryServerCount(t *testing.T) {
	t.Parallel()
	for name, trustsDefault := range map[string]bool{"OpenShift's default": true, "another site's default": false} {
		t.Run(name, func(t *testing.T) {
			s, connections := newFakeServer(t), 0
			s.do(func() {
				s.certificate = func(serverName string) tls.Certificate {
					if serverName == "" && trustsDefault {
						return issue(s.ca, "kubernetes.default", "172.30.0.1")
					} else if serverName == "" {
						return issue(fixture.NewCA("other"), "other.test", "192.0.2.99")
					}
					connections++
					return issue(s.ca, "api.test", fmt.Sprint("Master-", connections%3), fmt.Sprint("192.0.2.", connections%3))
				}
			})
			got := mustConnect(t, strings.Replace(s.kubeconfig(""), "server:", "tls-server-name: api.test, server:", 1)).
				CachedNodes().Cluster
			slices.Sort(got.APICertNames)
			slices.SortFunc(got.APICertAddrs, netip.Addr.Compare)
			want := "[api.test master-0 master-1 master-2] [192.0.2.0 192.0.2.1 192.0.2.2]"
			if trustsDefault {
				want = "[api.test kubernetes.default master-0 master-1 master-2] [172.30.0.1 192.0.2.0 192.0.2.1 192.0.2.2]"
			}
			if got := fmt.Sprint(got.APICertNames, got.APICertAddrs); got != want {
				t.Errorf("got %s, want %s", got, want)
			}
		})
	}
}

func TestIdentityFollowsTheCAThatVerifiesTheServer(t *testing.T) {
	t.Parallel()
	s := newFakeServer(t)
	first := mustConnect(t, s.kubeconfig("")).Identity()
	if mustConnect(t, s.kubeconfig("", fixture.NewCA("router"))).Identity() != first {
		t.Error("the router's CA makes it another cluster")
	}
	old := s.ca
	s.do(func() { s.ca = fixture.NewCA("cluster") })
	if mustConnect(t, s.kubeconfig("", old)).Identity() == first {
		t.Error("a rebuilt cluster is the same one")
	}
}

func TestAClusterIsOpenShiftUnlessDiscoveryShowsOtherwise(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		groups string
		status int
		want   bool
	}{{`{"name": "apps"}`, 0, false}, {`{"name": "config.openshift.io"}`, 0, true}, {"", 500, true}} {
		s := newFakeServer(t)
		s.do(func() { s.groups, s.failing["apis"] = c.groups, c.status })
		if got := mustConnect(t, s.kubeconfig("")).CachedNodes().Cluster.OpenShift; got != c.want {
			t.Errorf("%+v: got %t", c, got)
		}
	}
}

func TestTheServersNameIsResolvedAgainAndAFailureLosesNothing(t *testing.T) {
	standard, answer := lookUpHost, ""
	t.Cleanup(func() { lookUpHost = standard })
	lookUpHost = func(context.Context, string, string) ([]netip.Addr, error) {
		if answer == "" {
			return nil, &net.DNSError{IsTimeout: true}
		}
		return addresses(strings.Fields(answer)...), nil
	}
	if _, err := tryToConnect(t, newFakeServer(t).kubeconfig(""), func() {}); kindOf(err) != Unresolved {
		t.Errorf("with no addresses, got %v", err)
	}
	var facts serverFacts
	for _, step := range []struct {
		answer, want string
		changed      bool
	}{
		{"192.0.2.1 192.0.2.2", "[192.0.2.1 192.0.2.2]", true},
		{"192.0.2.2 192.0.2.1", "[192.0.2.1 192.0.2.2]", false},
		{"", "[192.0.2.1 192.0.2.2]", false},
		{"::ffff:192.0.2.3", "[192.0.2.3]", true},
	} {
		answer = step.answer
		changed, _ := facts.resolve(t.Context(), "api.test")
		if got := fmt.Sprint(facts.cluster().APIAddrs); got != step.want || changed != step.changed {
			t.Errorf("%+v: got %s and %t", step, got, changed)
		}
	}
}
