package probe

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"
	"github.com/samber/lo/parallel"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// absentTimeout is how long most queries wait for a resolver that has never answered. Every CSR
// waits for its lookups to end, and a lab with no DNS must not be slow for that.
const absentTimeout = 100 * time.Millisecond

// resolver answers from /etc/hosts or else, like any program on this machine, from DNS.
type resolver struct {
	// hostsFile can reach no server, so whatever it finds is from /etc/hosts.
	hostsFile *net.Resolver
	// servers are asked together. A result is all that they say, so each must answer.
	servers []*dnsServer
	// fullWait is held by the one query that waits the whole time-out for an absent resolver, so
	// that a slow one is found once it is there.
	fullWait sync.Mutex
}

// newResolver uses the servers or, if there is none, those of this machine.
func newResolver(servers []netip.AddrPort) *resolver {
	dialNothing := func(context.Context, string, string) (net.Conn, error) { return nil, errors.ErrUnsupported }
	r := &resolver{hostsFile: &net.Resolver{PreferGo: true, Dial: dialNothing}}
	if len(servers) == 0 {
		r.servers = []*dnsServer{{name: "this machine's resolver", client: &net.Resolver{PreferGo: true, Dial: dialDNS}}}
	}
	for _, addr := range servers {
		dial := func(ctx context.Context, network, _ string) (net.Conn, error) {
			return dialDNS(ctx, network, addr.String())
		}
		client := &net.Resolver{PreferGo: true, Dial: dial}
		r.servers = append(r.servers, &dnsServer{name: "the DNS server " + addr.String(), client: client})
	}
	return r
}

// dialDNS closes the connection when ctx is cancelled. Go's resolver keeps only to a deadline, so a
// server that hangs would hold up a shutdown.
func dialDNS(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() {
		if errors.Is(ctx.Err(), context.Canceled) {
			_ = conn.Close()
		}
	})
	return conn, nil
}

// isAbsent reports whether a query has failed, and no server has ever answered one.
func (r *resolver) isAbsent() bool {
	hasFailed := slices.ContainsFunc(r.servers, func(s *dnsServer) bool { return s.all.hasFailed.Load() })
	hasAnswered := slices.ContainsFunc(r.servers, func(s *dnsServer) bool { return s.all.hasAnswered.Load() })
	return hasFailed && !hasAnswered
}

func (r *resolver) ask(ctx context.Context, q inventory.Query) (inventory.Result, error) {
	result, isListed := r.askHostsFile(ctx, q)
	switch {
	case !isListed:
		return r.askServers(ctx, q)
	case len(result.Names)+len(result.Addrs) == 0:
		return result, noResult("/etc/hosts has no full name for " + q.Addr.String())
	}
	return result, nil
}

// askHostsFile needs no check for a wildcard, since the file can hold none.
func (r *resolver) askHostsFile(ctx context.Context, q inventory.Query) (result inventory.Result, isListed bool) {
	if q.Kind == inventory.NamesOf {
		names, _ := r.hostsFile.LookupAddr(ctx, q.Addr.String())
		return inventory.Result{Names: fullNames(names)}, len(names) > 0
	}
	addrs, _ := r.hostsFile.LookupNetIP(ctx, "ip", absolute(q.Name))
	return inventory.Result{Addrs: canonicalAddrs(addrs)}, len(addrs) > 0
}

func (r *resolver) askServers(ctx context.Context, q inventory.Query) (inventory.Result, error) {
	timeout := lookupTimeout
	if r.isAbsent() {
		if r.fullWait.TryLock() {
			defer r.fullWait.Unlock()
		} else {
			timeout = absentTimeout
		}
	}
	type answer struct {
		inventory.Result
		err error
	}
	answers := parallel.Map(r.servers, func(s *dnsServer, _ int) answer {
		result, err := lookup{s, timeout}.ask(ctx, q)
		return answer{result, err}
	})
	var names []string
	var addrs []netip.Addr
	for _, a := range answers {
		if isFailure(a.err) {
			return inventory.Result{}, a.err
		}
		names, addrs = append(names, a.Names...), append(addrs, a.Addrs...)
	}
	if len(names)+len(addrs) == 0 {
		return inventory.Result{}, answers[0].err
	}
	return inventory.Result{Names: fullNames(names), Addrs: canonicalAddrs(addrs)}, nil
}

// absolute keeps the machine's search list out of a lookup.
func absolute(name string) string { return name + "." }

// fullNames returns each name that has a DNS domain once, in the order given.
func fullNames(names []string) (full []string) {
	for _, name := range names {
		name = inventory.CanonicalName(name)
		if domainOf(name) != "" && !slices.Contains(full, name) {
			full = append(full, name)
		}
	}
	return full
}

// canonicalAddrs returns each address once, sorted, in the form in which addresses are compared.
func canonicalAddrs(addrs []netip.Addr) []netip.Addr {
	if len(addrs) == 0 {
		return nil
	}
	plain := lo.Map(addrs, func(addr netip.Addr, _ int) netip.Addr { return addr.Unmap().WithZone("") })
	slices.SortFunc(plain, netip.Addr.Compare)
	return slices.Compact(plain)
}
