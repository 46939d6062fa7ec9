// Package dns asks resolvers for the lab's names.
package dns

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/nodevouch/nodevouch/hypervisor/internal/errand"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// timeout bounds one question.
const timeout = 3 * time.Second

// Resolvers are asked together. An answer is all that they say, so each must reply.
type Resolvers []resolver

type resolver struct {
	*net.Resolver
	name string
}

// New returns the servers as resolvers or, if there is none, this machine's own.
func New(servers []netip.AddrPort) Resolvers {
	if len(servers) == 0 {
		return Resolvers{{&net.Resolver{PreferGo: true, StrictErrors: true}, "this machine's resolver"}}
	}
	var all Resolvers
	for _, server := range servers {
		dial := func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, server.String())
		}
		client := &net.Resolver{PreferGo: true, StrictErrors: true, Dial: dial}
		all = append(all, resolver{client, "the DNS server " + server.String()})
	}
	return all
}

// Ask returns an [errand.None] if the resolvers have no answer.
func (all Resolvers) Ask(ctx context.Context, q inventory.Query) (inventory.Result, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	answers, errs := make([]inventory.Result, len(all)), make([]error, len(all))
	var asking errgroup.Group
	for i, r := range all {
		asking.Go(func() error {
			answers[i], errs[i] = r.ask(ctx, q)
			return nil
		})
	}
	_ = asking.Wait()
	var sum inventory.Result
	for i, a := range answers {
		if _, isNone := errors.AsType[errand.None](errs[i]); errs[i] != nil && !isNone {
			return inventory.Result{}, errs[i]
		}
		sum.Names, sum.Addrs = append(sum.Names, a.Names...), append(sum.Addrs, a.Addrs...)
	}
	if len(sum.Names)+len(sum.Addrs) == 0 {
		return sum, errs[0]
	}
	slices.Sort(sum.Names)
	slices.SortFunc(sum.Addrs, netip.Addr.Compare)
	return inventory.Result{Names: slices.Compact(sum.Names), Addrs: slices.Compact(sum.Addrs)}, nil
}

func (r resolver) ask(ctx context.Context, q inventory.Query) (inventory.Result, error) {
	if q.Kind == inventory.NamesOf {
		return r.namesOf(ctx, q.Addr)
	}
	addrs, err := r.addressesOf(ctx, q.Name)
	switch {
	case err != nil:
		return inventory.Result{}, err
	case len(addrs) == 0:
		return inventory.Result{}, errand.None(r.name + " does not know " + q.Name)
	case q.Kind == inventory.ClusterAddresses:
		return inventory.Result{Addrs: addrs}, nil
	}
	_, domain, _ := strings.Cut(q.Name, ".")
	wild, err := r.addressesOf(ctx, strings.ToLower(rand.Text())+"."+domain)
	if err != nil {
		const format = "%s knows %s, but fails on unknown names there, so a wildcard cannot be ruled out; " +
			"make it the authority, as with local=/%s/ in dnsmasq"
		return inventory.Result{}, fmt.Errorf(format, r.name, q.Name, domain)
	}
	if addrs = withoutWildcard(addrs, wild); len(addrs) == 0 {
		return inventory.Result{}, errand.None(r.name + " has only a wildcard for " + q.Name)
	}
	return inventory.Result{Addrs: addrs}, nil
}

// withoutWildcard drops each family of addresses in which a made-up name got one of the same.
func withoutWildcard(addrs, wild []netip.Addr) []netip.Addr {
	isWild := map[int]bool{}
	for _, addr := range addrs {
		isWild[addr.BitLen()] = isWild[addr.BitLen()] || slices.Contains(wild, addr)
	}
	return slices.DeleteFunc(addrs, func(addr netip.Addr) bool { return isWild[addr.BitLen()] })
}

func (r resolver) addressesOf(ctx context.Context, name string) ([]netip.Addr, error) {
	// The final dot keeps the machine's search list out of it.
	addrs, err := r.LookupNetIP(ctx, "ip", name+".")
	for i, addr := range addrs {
		addrs[i] = addr.Unmap().WithZone("")
	}
	return addrs, r.failure(err)
}

func (r resolver) namesOf(ctx context.Context, addr netip.Addr) (a inventory.Result, err error) {
	names, err := r.LookupAddr(ctx, addr.String())
	for _, name := range names {
		if name = inventory.CanonicalName(name); strings.Contains(name, ".") {
			a.Names = append(a.Names, name)
		}
	}
	if err = r.failure(err); err == nil && len(a.Names) == 0 {
		err = errand.None(fmt.Sprintf("%s has no name for %s", r.name, addr))
	}
	return a, err
}

// failure is nil where the server replied that it has nothing, or refused the
// question, as dnsmasq does when it has no upstream. Its words never vary.
func (r resolver) failure(err error) error {
	cause, _ := errors.AsType[*net.DNSError](err)
	switch {
	case err == nil:
		return nil
	case cause == nil || cause.IsTimeout:
		return fmt.Errorf("%s does not answer within %s", r.name, timeout)
	case cause.IsTemporary:
		return fmt.Errorf("%s cannot be reached, or reports a failure", r.name)
	}
	return nil
}
