package probe

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// testServer is a DNS server on loopback.
type testServer struct {
	addr netip.AddrPort
	// drops is a type of query that gets no answer, and fails one that gets SERVFAIL. ANY is for all.
	drops, fails atomic.Uint32
}

func startServer(t *testing.T, records ...string) *testServer {
	t.Helper()
	conn := lo.Must(net.ListenPacket("udp", "127.0.0.1:0"))
	t.Cleanup(func() { _ = conn.Close() })
	s := &testServer{addr: netip.MustParseAddrPort(conn.LocalAddr().String())}
	handle := func(client dns.ResponseWriter, query *dns.Msg) {
		asked, answer := query.Question[0], new(dns.Msg).SetReply(query)
		answer.Authoritative = true
		for _, text := range records {
			record := lo.Must(dns.NewRR(text))
			header := record.Header()
			if domain, isWildcard := strings.CutPrefix(header.Name, "*"); isWildcard && strings.HasSuffix(asked.Name, domain) {
				header.Name = asked.Name
			}
			if header.Name == asked.Name && header.Rrtype == asked.Qtype {
				answer.Answer = append(answer.Answer, record)
			}
		}
		if fails := uint16(s.fails.Load()); fails == asked.Qtype || fails == dns.TypeANY {
			answer = new(dns.Msg).SetRcode(query, dns.RcodeServerFailure)
		}
		if uint16(s.drops.Load()) != asked.Qtype {
			_ = client.WriteMsg(answer)
		}
	}
	go func() { _ = dns.ActivateAndServe(nil, conn, dns.HandlerFunc(handle)) }()
	return s
}

// wantAnswer checks a result, or an error with whether it is a failure, as text.
func wantAnswer(t *testing.T, r *resolver, q inventory.Query, want string) {
	t.Helper()
	result, err := r.ask(t.Context(), q)
	got := fmt.Sprint(result.Names, result.Addrs)
	if err != nil {
		got = fmt.Sprint(err, lo.Ternary(isFailure(err), " (failed)", " (none)"))
	}
	if !strings.HasSuffix(got, want) {
		t.Errorf("%+v: got %q, want %q", q, got, want)
	}
}

var zone = []string{
	"dual.lab.test. A 192.0.2.10", "dual.lab.test. AAAA 2001:db8::10",
	"*.wild.test. A 192.0.2.99", "own.wild.test. AAAA 2001:db8::11",
	"10.2.0.192.in-addr.arpa. PTR Zeta.lab.test.", "10.2.0.192.in-addr.arpa. PTR alpha.lab.test.",
}

func namesOf(ip string) inventory.Query {
	return inventory.Query{Kind: inventory.NamesOf, Addr: netip.MustParseAddr(ip)}
}

func TestLookups(t *testing.T) {
	second := startServer(t, "10.2.0.192.in-addr.arpa. PTR beta.lab.test.", "10.2.0.192.in-addr.arpa. PTR zeta.lab.test.")
	r := newResolver([]netip.AddrPort{startServer(t, zone...).addr, second.addr})
	for q, want := range map[inventory.Query]string{
		addressesOf("dual.lab.test"):                            "[192.0.2.10 2001:db8::10]",
		addressesOf("none.lab.test"):                            "does not know none.lab.test (none)",
		addressesOf("any.wild.test"):                            "has only a wildcard for any.wild.test (none)",
		addressesOf("own.wild.test"):                            "[2001:db8::11]",
		{Kind: inventory.ClusterAddresses, Name: "a.wild.test"}: "[192.0.2.99]",
		namesOf("192.0.2.10"):                                   "[zeta.lab.test alpha.lab.test beta.lab.test] []",
		namesOf("192.0.2.11"):                                   "has no name for 192.0.2.11 (none)",
	} {
		wantAnswer(t, r, q, want)
	}
	second.fails.Store(uint32(dns.TypeANY))
	failure := second.addr.String() + " cannot be reached, or reports a failure (failed)"
	wantAnswer(t, r, addressesOf("dual.lab.test"), failure)
}

func TestOneFamilyNeedsNoAnswerForTheOther(t *testing.T) {
	for dropped, want := range map[uint16]string{dns.TypeAAAA: "[192.0.2.10]", dns.TypeA: "[2001:db8::10]"} {
		server := startServer(t, zone...)
		server.drops.Store(uint32(dropped))
		wantAnswer(t, newResolver([]netip.AddrPort{server.addr}), addressesOf("dual.lab.test"), want)
	}
}

func TestAnUnknownNameNeedsEachFamilyThatWasEverAnswered(t *testing.T) {
	server := startServer(t, zone...)
	r, unknown := newResolver([]netip.AddrPort{server.addr}), addressesOf("none.lab.test")
	server.fails.Store(uint32(dns.TypeAAAA))
	wantAnswer(t, r, unknown, "(none)")
	server.fails.Store(0)
	wantAnswer(t, r, unknown, "(none)")
	server.fails.Store(uint32(dns.TypeAAAA))
	wantAnswer(t, r, unknown, "(failed)")
}

func TestAResolverIsAbsentOnlyUntilItsFirstAnswer(t *testing.T) {
	server := startServer(t, zone...)
	r := newResolver([]netip.AddrPort{server.addr})
	if r.isAbsent() {
		t.Error("it is absent before it was asked")
	}
	for i, step := range []struct {
		fails    uint16
		want     string
		isAbsent bool
	}{{dns.TypeANY, "(failed)", true}, {0, "(none)", false}, {dns.TypeANY, "(failed)", false}} {
		server.fails.Store(uint32(step.fails))
		wantAnswer(t, r, namesOf("192.0.2.11"), step.want)
		// This is in /etc/hosts, so it says nothing of the server.
		_, _ = r.ask(t.Context(), namesOf("127.0.0.1"))
		if r.isAbsent() != step.isAbsent {
			t.Errorf("after step %d, it is absent: %t", i, r.isAbsent())
		}
	}
}

func TestACancelledLookupStopsWaitingForItsServer(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	conn := lo.Must(newResolver([]netip.AddrPort{startServer(t).addr}).servers[0].client.Dial(ctx, "udp", ""))
	lo.Must0(conn.SetDeadline(time.Now().Add(time.Minute)))
	cancel()
	if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, net.ErrClosed) {
		t.Errorf("got %v, want a closed connection", err)
	}
}
