// Package libvirt reads domains, networks and leases from a libvirt daemon.
package libvirt

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/digitalocean/go-libvirt"
	"github.com/digitalocean/go-libvirt/socket/dialers"
	"github.com/google/uuid"
	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

const (
	// NICs change unannounced, so cached domain XML is read again at these ages.
	runningXMLAge = 30 * time.Second
	stoppedXMLAge = 5 * time.Minute
	// libvirtd serves five calls of one client at a time by default.
	parallelCalls = 5
	// With zero, libvirt's list calls return nothing and no error.
	needResults = 1
)

// Libvirt reads one libvirt daemon, and never writes to it. It connects when
// it has to. Its methods must not be called at the same time.
type Libvirt struct {
	// Optional makes it no source at all while this machine has neither its daemon
	// nor one of its sockets. Once a socket has been seen it stays a source, so a
	// restart makes no domain look physical.
	Optional bool

	endpoint endpoint
	conn     net.Conn
	client   *libvirt.Libvirt
	cache    map[libvirt.UUID]*cachedDomain
	parsed   networkCache
	// hadNetworks is set once this connection has listed the networks.
	hadNetworks bool
	last        inventory.Records
	// strays are the leases that the last look could not place.
	strays []inventory.Lease
}

type cachedDomain struct {
	// id changes whenever the domain starts or stops.
	id   int32
	read time.Time
	// taps are the paths of those of its ports that this machine had then.
	taps []string
	// Domain has what the XML says.
	inventory.Domain
}

// New checks a URI. It does not connect yet.
func New(uri string) (*Libvirt, error) {
	e, err := parseEndpoint(uri)
	if err != nil {
		return nil, err
	}
	return &Libvirt{endpoint: e}, nil
}

// String names the source, without credentials.
func (l *Libvirt) String() string { return "libvirt at " + l.endpoint.display }

// Close drops the connection, if there is one.
func (l *Libvirt) Close() {
	if l.conn != nil {
		// The client's Disconnect is a call to the daemon, and may hang.
		_ = l.conn.Close()
	}
	l.conn, l.client = nil, nil
}

// Read asks for the domains, networks and leases. It returns when ctx ends,
// even if the daemon hangs. While the answer stays the same it returns the very
// same slices, which must not be changed.
func (l *Libvirt) Read(ctx context.Context) inventory.Records {
	local := l.endpoint.sockets != nil
	l.Optional = l.Optional && local && !slices.ContainsFunc(l.endpoint.sockets, exists)
	if l.Optional && !isInstalled() {
		return inventory.Records{Kind: inventory.Absent, Source: l.String()}
	}
	reused := l.conn != nil
	records, err := l.try(ctx)
	if err != nil && reused && ctx.Err() == nil {
		// The daemon may have been restarted since the last look.
		records, err = l.try(ctx)
	}
	records.Source = l.String()
	records.Local = local
	records.Dormant = l.Optional && err != nil
	switch {
	case records.Dormant:
		records.Err = l.endpoint.explainDormant(err)
	case err != nil:
		records.Err = l.endpoint.explain(err)
	}
	return records
}

func (l *Libvirt) try(ctx context.Context) (inventory.Records, error) {
	if l.conn == nil {
		conn, err := l.endpoint.dial(ctx)
		if err != nil {
			return inventory.Records{}, err
		}
		l.conn = conn
	}
	// Calls take no deadline, and the connection's own makes go-libvirt spin.
	conn := l.conn
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	records, err := l.read()
	if !stop() {
		err = errTimedOut
	}
	if err != nil {
		l.Close()
		return inventory.Records{}, err
	}
	return records, nil
}

// open begins the talk on a new connection.
func (l *Libvirt) open() error {
	// A used client races with its own clean-up, so each connection gets a new one.
	l.client = libvirt.NewWithDialer(dialers.NewAlreadyConnected(l.conn))
	// A new daemon may have handed out the same domain ids.
	l.cache, l.strays, l.parsed = nil, nil, nil
	l.last = inventory.Records{}
	l.hadNetworks = false
	return l.client.ConnectToURI(l.endpoint.remote)
}

func (l *Libvirt) read() (inventory.Records, error) {
	if l.client == nil {
		if err := l.open(); err != nil {
			return inventory.Records{}, fmt.Errorf("open the connection: %w", err)
		}
	}
	started := time.Now()
	var records inventory.Records
	var calls errgroup.Group
	calls.Go(func() (err error) {
		records.Networks, err = l.networks()
		// A daemon that has lost virtnetworkd finds it again only for a new connection.
		if isRefusal(err) && !l.hadNetworks {
			records.NetworksErr = l.endpoint.explainNetworks(err)
			return nil
		}
		l.hadNetworks = true
		return err
	})
	domains, err := l.domains(time.Time{})
	if err := cmp.Or(calls.Wait(), err); err != nil {
		return inventory.Records{}, err
	}
	records.Networks = unlessSame(records.Networks, l.last.Networks)
	records.Domains = unlessSame(domains, l.last.Domains)
	for _, n := range records.Networks {
		records.Warnings = append(records.Warnings, l.parsed[n.Name].warnings...)
	}
	if reflect.DeepEqual(records, l.last) {
		return l.last, nil
	}
	if !lo.Every(l.strays, strayLeases(records.Networks, domains)) {
		// A NIC may have been plugged in.
		domains, err = l.domains(started)
		records.Domains = unlessSame(domains, records.Domains)
	}
	l.strays = strayLeases(records.Networks, domains)
	l.last = records
	return records, err
}

// unlessSame returns last if it is equal to now. That is quick where they share their long slices.
func unlessSame[T any](now, last T) T { return lo.Ternary(reflect.DeepEqual(now, last), last, now) }

// strayLeases returns the MAC and address of each lease that no running domain has.
func strayLeases(networks []inventory.Network, domains []inventory.Domain) (strays []inventory.Lease) {
	known := map[string]bool{}
	for _, d := range domains {
		for _, card := range d.NICs {
			known[card.MAC] = known[card.MAC] || d.Running
		}
	}
	for _, n := range networks {
		for _, lease := range n.Leases {
			if !known[lease.MAC] {
				strays = append(strays, inventory.Lease{MAC: lease.MAC, Addr: lease.Addr})
			}
		}
	}
	return strays
}

// domains lists the domains. It reads again the XML of running ones that was
// cached before notBefore.
func (l *Libvirt) domains(notBefore time.Time) ([]inventory.Domain, error) {
	all, _, err := l.client.ConnectListAllDomains(needResults, 0)
	if err != nil {
		return nil, fmt.Errorf("list domains: %w", err)
	}
	// A paused domain keeps its id, so the id does not show the state.
	running, _, err := l.client.ConnectListAllDomains(needResults, libvirt.ConnectListDomainsRunning)
	if err != nil {
		return nil, fmt.Errorf("list running domains: %w", err)
	}
	runs := lo.Keyify(running)

	entries := make([]*cachedDomain, len(all))
	var calls errgroup.Group
	calls.SetLimit(parallelCalls)
	for i, d := range all {
		entries[i] = l.cache[d.UUID]
		if !entries[i].holdsFor(d, notBefore) {
			calls.Go(func() (err error) {
				entries[i], err = l.readDomain(d)
				return err
			})
		}
	}
	if err := calls.Wait(); err != nil {
		return nil, err
	}

	var domains []inventory.Domain
	l.cache = make(map[libvirt.UUID]*cachedDomain, len(all))
	for i, d := range all {
		if entries[i] != nil {
			l.cache[d.UUID] = entries[i]
			domain := entries[i].Domain
			domain.Name = d.Name
			domain.Running = lo.HasKey(runs, d)
			domain.Paused = d.ID >= 0 && !domain.Running
			domains = append(domains, domain)
		}
	}
	return domains, nil
}

func (c *cachedDomain) holdsFor(d libvirt.Domain, notBefore time.Time) bool {
	if c == nil || c.id != d.ID {
		return false
	}
	if d.ID < 0 {
		return time.Since(c.read) < stoppedXMLAge
	}
	// A NIC that is plugged in again has a new tap, and its answers would seem to be a stranger's.
	return time.Since(c.read) < runningXMLAge && !c.read.Before(notBefore) && lo.EveryBy(c.taps, exists)
}

// readDomain returns nil for a domain that has just been deleted.
func (l *Libvirt) readDomain(d libvirt.Domain) (*cachedDomain, error) {
	entry := &cachedDomain{id: d.ID, read: time.Now()}
	text, err := l.client.DomainGetXMLDesc(d, 0)
	if libvirt.IsNotFound(err) {
		return nil, nil
	}
	if err == nil {
		entry.Domain, err = parseDomain(text)
	}
	if err != nil {
		return nil, fmt.Errorf("read domain %s: %w", d.Name, err)
	}
	entry.UUID = uuid.UUID(d.UUID).String()
	if d.ID >= 0 {
		entry.Started, entry.taps = l.startOf(d.Name), tapsOf(entry.Domain, "/sys/class/net")
	}
	return entry, nil
}

// tapsOf returns the paths of the domain's ports that a directory of interfaces has.
func tapsOf(d inventory.Domain, dir string) []string {
	return lo.FilterMap(d.NICs, func(card inventory.NIC, _ int) (string, bool) {
		path := filepath.Join(dir, card.Port)
		return path, card.Port != "" && exists(path)
	})
}

// startOf reads the date of QEMU's pid file, since no call gives a domain's age.
func (l *Libvirt) startOf(domain string) time.Time {
	if l.endpoint.sockets == nil {
		return time.Time{}
	}
	// libvirt escapes the name as for XML.
	escaper := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", `"`, "&quot;", "'", "&apos;")
	dir, name := filepath.Dir(l.endpoint.sockets[0]), escaper.Replace(domain)+".pid"
	for _, folder := range []string{"qemu", "qemu/run"} {
		if info, err := os.Stat(filepath.Join(dir, folder, name)); err == nil {
			return info.ModTime()
		}
	}
	return time.Time{}
}
