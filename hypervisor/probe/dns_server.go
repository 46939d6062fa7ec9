package probe

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

const (
	lookupTimeout = 3 * time.Second
	// otherFamilyTimeout is how much longer one family of addresses is waited for, once the answer
	// for the other is enough. Some servers never answer for a type of record that they lack.
	otherFamilyTimeout = 500 * time.Millisecond
)

// dnsServer is one server that the user named, or all those of this machine.
type dnsServer struct {
	name   string
	client *net.Resolver
	// all is for queries of any type, and the others for those of one family of addresses.
	all, v4, v6 history
}

// history says how queries have ended since this process started.
type history struct{ hasAnswered, hasFailed atomic.Bool }

func (h *history) add(isAnswer bool) {
	if isAnswer {
		h.hasAnswered.Store(true)
	} else {
		h.hasFailed.Store(true)
	}
}

// isAbsent reports whether a query has failed, and none has ever been answered.
func (h *history) isAbsent() bool { return h.hasFailed.Load() && !h.hasAnswered.Load() }

// lookup is one query to one server.
type lookup struct {
	*dnsServer
	// timeout is for each of the exchanges that the query needs.
	timeout time.Duration
}

func (l lookup) ask(ctx context.Context, q inventory.Query) (inventory.Result, error) {
	if q.Kind == inventory.NamesOf {
		names, err := l.namesOf(ctx, q.Addr)
		return inventory.Result{Names: names}, err
	}
	addrs, err := l.addressesOf(ctx, q.Name)
	if err == nil && q.Kind == inventory.AddressesOf {
		addrs, err = l.withoutWildcard(ctx, q.Name, addrs)
	}
	return inventory.Result{Addrs: addrs}, err
}

func (l lookup) namesOf(ctx context.Context, addr netip.Addr) ([]string, error) {
	limited, cancel := context.WithTimeout(ctx, l.timeout)
	defer cancel()
	names, err := l.client.LookupAddr(limited, addr.String())
	if err := l.recordOutcome(ctx, err); err != nil {
		return nil, err
	}
	if names = fullNames(names); len(names) == 0 {
		return nil, noResult(fmt.Sprintf("%s has no name for %s", l.name, addr))
	}
	return names, nil
}

// addressesOf asks for both families. Addresses of one need no answer for the other. To say that
// there are none needs both answers, unless the server has never answered for one of the families.
func (l lookup) addressesOf(ctx context.Context, name string) ([]netip.Addr, error) {
	limited, cancel := context.WithCancel(ctx)
	defer cancel()
	// The timer cuts nothing short until one family's answer is enough.
	giveUp := time.AfterFunc(l.timeout+otherFamilyTimeout, cancel)
	defer giveUp.Stop()
	ask := func(family string, own, other *history) ([]netip.Addr, error) {
		addrs, err := l.familyAddresses(limited, family, name)
		if limited.Err() == nil {
			own.add(err == nil)
		}
		if len(addrs) > 0 || err == nil && other.isAbsent() {
			giveUp.Reset(otherFamilyTimeout)
		}
		return addrs, err
	}

	var v6 []netip.Addr
	var v6Err error
	var running sync.WaitGroup
	running.Go(func() { v6, v6Err = ask("ip6", &l.v6, &l.v4) })
	v4, v4Err := ask("ip4", &l.v4, &l.v6)
	running.Wait()

	unknown := noResult(l.name + " does not know " + name)
	switch {
	case len(v4)+len(v6) > 0:
		return append(v4, v6...), nil
	case v4Err == nil && l.v6.isAbsent(), v6Err == nil && l.v4.isAbsent():
		return nil, unknown
	}
	return nil, cmp.Or(v4Err, v6Err, error(unknown))
}

// withoutWildcard drops each family of addresses in which a made-up name gets one of the same.
func (l lookup) withoutWildcard(ctx context.Context, name string, addrs []netip.Addr) ([]netip.Addr, error) {
	madeUp := strings.ToLower(rand.Text()) + "." + domainOf(name)
	var own []netip.Addr
	for _, family := range []string{"ip4", "ip6"} {
		inFamily := slices.DeleteFunc(slices.Clone(addrs), func(addr netip.Addr) bool { return familyOf(addr) != family })
		if len(inFamily) == 0 {
			continue
		}
		wildcard, err := l.familyAddresses(ctx, family, madeUp)
		if err != nil {
			const format = "%s knows %s, but fails on unknown names there, so a wildcard cannot be ruled out; " +
				"make it the authority, as with local=/%s/ in dnsmasq"
			return nil, fmt.Errorf(format, l.name, name, domainOf(name))
		}
		if !slices.ContainsFunc(inFamily, func(addr netip.Addr) bool { return slices.Contains(wildcard, addr) }) {
			own = append(own, inFamily...)
		}
	}
	if len(own) == 0 {
		return nil, noResult(l.name + " has only a wildcard for " + name)
	}
	return own, nil
}

// familyAddresses returns the addresses of one family, or none if the server says that there are none.
func (l lookup) familyAddresses(ctx context.Context, family, name string) ([]netip.Addr, error) {
	limited, cancel := context.WithTimeout(ctx, l.timeout)
	defer cancel()
	addrs, err := l.client.LookupNetIP(limited, family, absolute(name))
	return canonicalAddrs(addrs), l.recordOutcome(ctx, err)
}

// recordOutcome notes whether the server answered, and returns nil if it did. It has also answered
// if it has nothing, or refuses the query, as dnsmasq does when it has no upstream. The text of
// the error is the same each time, so that a verdict that quotes it does not change.
func (s *dnsServer) recordOutcome(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		// A lookup that was cut short says nothing of the server.
		return ctx.Err()
	}
	cause, isDNS := errors.AsType[*net.DNSError](err)
	switch {
	case err == nil:
	case !isDNS || cause.IsTimeout:
		s.all.add(false)
		return fmt.Errorf("%s does not answer within %s", s.name, lookupTimeout)
	case cause.IsTemporary:
		s.all.add(false)
		return fmt.Errorf("%s cannot be reached, or reports a failure", s.name)
	}
	s.all.add(true)
	return nil
}

func familyOf(addr netip.Addr) string {
	if addr.Is4() {
		return "ip4"
	}
	return "ip6"
}

func domainOf(name string) string {
	_, domain, _ := strings.Cut(name, ".")
	return domain
}
