// Package libvirt reads domains, networks and leases from a libvirt daemon.
package libvirt

import (
	"context"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// Libvirt reads one libvirt daemon, and never writes to it. It connects when
// it has to. Its methods must not be called at the same time.
type Libvirt struct {
	// Optional makes it no source at all while this machine has neither its daemon
	// nor one of its sockets. Once a socket has been seen it stays a source, so a
	// restart makes no domain look physical.
	Optional bool

	endpoint endpoint
	// conn takes new calls. It is nil while there is no connection.
	conn *connection
	// retired are the connections that stay open only for a call that waits for a busy domain.
	retired []*connection
	domains domainCache
	// networks has what each network's XML said at the last read, by name.
	networks map[string]*network
	// unowned are the leases that belonged to no running domain at the last read.
	unowned []leaseKey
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

// Watched returns a pattern for the files that change with the leases, if they are on this machine.
func Watched(l *Libvirt) []string {
	if !l.endpoint.isLocal() {
		return nil
	}
	return []string{"/var/lib/libvirt/dnsmasq/*.status"}
}

// Close drops every connection. A later read connects again.
func (l *Libvirt) Close() {
	for _, conn := range lo.Compact(append(l.retired, l.conn)) {
		conn.close()
	}
	l.conn, l.retired = nil, nil
	// The next connection may reach a new daemon, which can hand out the same domain IDs.
	l.domains.expire()
}

// Read asks for the domains, networks and leases. It returns when ctx ends, even if the daemon hangs.
// A running domain's NICs may be up to 30 s old. The slices that it returns must not be changed.
func (l *Libvirt) Read(ctx context.Context) inventory.Records { return l.read(ctx, time.Time{}) }

// ReadAfresh is Read, but it asks for the NICs of every running domain again. Nothing announces
// that a link was set down or that a NIC was moved, so an approval that depends on NICs needs this.
func (l *Libvirt) ReadAfresh(ctx context.Context) inventory.Records { return l.read(ctx, time.Now()) }

// read takes no running domain's XML from the cache if it was asked for before notBefore.
func (l *Libvirt) read(ctx context.Context, notBefore time.Time) inventory.Records {
	if !l.endpoint.isLocal() || slices.ContainsFunc(l.endpoint.sockets, exists) {
		l.Optional = false
	}
	if l.Optional && !isInstalled() {
		return inventory.Records{Kind: inventory.Absent, Source: l.String()}
	}
	wasConnected := l.conn != nil
	records, err := l.readOnce(ctx, notBefore)
	if err != nil && wasConnected && ctx.Err() == nil {
		// The daemon may have been restarted since the last read.
		l.Close()
		records, err = l.readOnce(ctx, notBefore)
	}
	if err != nil {
		l.Close()
		records = inventory.Records{Err: l.endpoint.explain(err)}
		if l.Optional {
			records = inventory.Records{Err: l.endpoint.explainDormant(err), Dormant: true}
		}
	}
	records.Source = l.String()
	records.URI = l.endpoint.display
	records.Local = l.endpoint.isLocal()
	return records
}

func (l *Libvirt) readOnce(ctx context.Context, notBefore time.Time) (inventory.Records, error) {
	if err := l.connect(ctx); err != nil {
		return inventory.Records{}, err
	}
	started := time.Now()
	var records inventory.Records
	var listed listing
	// These calls go one at a time, for the reason given at callGap.
	err := l.conn.call(ctx, func() (err error) {
		if err := l.readNetworks(&records); err != nil {
			return err
		}
		listed, err = l.conn.listDomains()
		return err
	})
	if err != nil {
		return inventory.Records{}, err
	}
	records.Domains, err = l.readDomains(ctx, listed, notBefore)
	if err != nil {
		return inventory.Records{}, err
	}
	if !lo.Every(l.unowned, unownedLeases(records)) {
		// A new lease that no running domain has may be that of a NIC which has just been attached.
		records.Domains, err = l.readDomains(ctx, listed, started)
	}
	l.unowned = unownedLeases(records)
	return records, err
}

// connect opens a connection, unless there is one.
func (l *Libvirt) connect(ctx context.Context) (err error) {
	if l.conn == nil {
		l.conn, err = l.endpoint.connect(ctx)
	}
	return err
}
