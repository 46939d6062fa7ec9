package libvirt

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/digitalocean/go-libvirt"
	"github.com/google/uuid"
	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

const (
	// Nothing announces a change to a NIC, so cached XML is read again at these ages.
	runningXMLAge = 30 * time.Second
	stoppedXMLAge = 5 * time.Minute
)

// listing is the daemon's list of its domains, which never waits for a job.
type listing struct {
	all []libvirt.Domain
	// running is needed because a paused domain keeps its ID.
	running map[libvirt.Domain]struct{}
	// took shows how slow the daemon and the way to it are.
	took time.Duration
}

func (c *connection) listDomains() (listing, error) {
	started := time.Now()
	all, _, err := c.client.ConnectListAllDomains(needResults, 0)
	if err != nil {
		return listing{}, fmt.Errorf("list domains: %w", err)
	}
	running, _, err := c.client.ConnectListAllDomains(needResults, libvirt.ConnectListDomainsRunning)
	if err != nil {
		return listing{}, fmt.Errorf("list running domains: %w", err)
	}
	return listing{all: all, running: lo.Keyify(running), took: time.Since(started)}, nil
}

// isStarted is true of a domain that runs or is paused.
func isStarted(d libvirt.Domain) bool { return d.ID >= 0 }

// domainCache keeps what each domain's XML said, since reading it all is most of the cost of a read.
type domainCache map[libvirt.UUID]*cachedDomain

type cachedDomain struct {
	// known is what the XML said when it was last read. It is nil if it never was.
	known *inventory.Domain
	// id is the domain's ID at that time. It changes whenever the domain starts or stops.
	id int32
	// asked is when that XML was asked for. It is zero if the XML must be read again.
	asked time.Time
	// taps are the paths of those of its ports that this machine had then.
	taps []string
	// waiting is a call for its XML whose answer has not been taken yet.
	waiting *xmlCall
	// err is why the last call gave no XML.
	err error
}

// expire has all XML read again. What it said is kept, for a domain that turns out to be busy.
func (c domainCache) expire() {
	for _, entry := range c {
		entry.asked, entry.waiting = time.Time{}, nil
	}
}

// isCurrent reports whether the cached XML can stand for a domain as it is now listed.
func (c *cachedDomain) isCurrent(d libvirt.Domain, notBefore time.Time) bool {
	if c.id != d.ID {
		return false
	}
	if !isStarted(d) {
		return time.Since(c.asked) < stoppedXMLAge
	}
	if c.asked.Before(notBefore) || time.Since(c.asked) >= runningXMLAge {
		return false
	}
	// A NIC that is attached again has a new tap, and its answers would seem to be another machine's.
	return lo.EveryBy(c.taps, exists)
}

// readDomains returns the listed domains with their XML. A domain whose XML cannot be had is marked as unread.
func (l *Libvirt) readDomains(ctx context.Context, listed listing, notBefore time.Time) ([]inventory.Domain, error) {
	cache := make(domainCache, len(listed.all))
	var due []libvirt.Domain
	for _, d := range listed.all {
		entry := l.domains[d.UUID]
		if entry == nil {
			entry = &cachedDomain{}
		}
		cache[d.UUID] = entry
		l.takeAnswer(entry)
		// A call that waits occupies one of the daemon's workers, so a domain never gets a second one.
		if entry.waiting == nil && !entry.isCurrent(d, notBefore) {
			due = append(due, d)
		}
	}
	l.domains = cache
	for batch := range slices.Chunk(due, parallelCalls) {
		if err := l.askForXML(ctx, batch, listed.took); err != nil {
			return nil, err
		}
	}

	var domains []inventory.Domain
	for _, d := range listed.all {
		entry := cache[d.UUID]
		if libvirt.IsNotFound(entry.err) {
			// It has been deleted since it was listed.
			continue
		}
		domain := lo.FromPtr(entry.known)
		domain.Name = d.Name
		domain.UUID = uuid.UUID(d.UUID).String()
		domain.Running = lo.HasKey(listed.running, d)
		domain.Paused = isStarted(d) && !domain.Running
		if entry.err != nil {
			domain.Unread = l.endpoint.explainDomain(d.Name, entry.err)
			domain.NeverRead = entry.known == nil
		}
		domains = append(domains, domain)
	}
	return domains, nil
}

// takeAnswer puts the answer to the entry's call into the entry, if the call has ended.
func (l *Libvirt) takeAnswer(entry *cachedDomain) {
	call := entry.waiting
	if call == nil || !call.isDone() {
		return
	}
	entry.waiting, entry.asked, entry.err = nil, time.Time{}, call.err
	if call.err != nil {
		return
	}
	domain, err := parseDomain(call.text)
	if err != nil {
		entry.err = err
		return
	}
	entry.known, entry.id, entry.asked, entry.taps = &domain, call.domain.ID, call.asked, nil
	if isStarted(call.domain) {
		domain.Started, domain.WasPaused = l.startOf(call.domain.Name), call.wasPaused
		entry.taps = tapsOf(domain, "/sys/class/net")
	}
}

// tapsOf returns the paths of the domain's ports that a directory of interfaces has.
func tapsOf(d inventory.Domain, dir string) []string {
	return lo.FilterMap(d.NICs, func(nic inventory.NIC, _ int) (string, bool) {
		path := filepath.Join(dir, nic.Port)
		return path, nic.Port != "" && exists(path)
	})
}

// startOf reads the date of QEMU's pid file, since no call gives a domain's age.
func (l *Libvirt) startOf(domain string) time.Time {
	if !l.endpoint.isLocal() {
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
