package approver_test

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	. "github.com/nodevouch/nodevouch/approver"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
	"github.com/nodevouch/nodevouch/test/fixture"
)

// Flags such as -rapid.seed=0 override these, to explore further.
func init() {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "3000", "rapid.shrinktime": "3s"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
}

// The pools are small, so that claims clash often.
var (
	someName = rapid.SampledFrom([]string{"w1", "w10", "w2", "w3", "m0", "m1", "api"})
	someIP   = rapid.SampledFrom([]string{
		"192.0.2.10", "192.0.2.11", "192.0.2.12", "192.0.2.13", "192.0.2.14", "192.0.2.1", "2001:db8::10", "2001:db8::11",
	})
	someForm = rapid.Custom(func(t *rapid.T) string {
		return someName.Draw(t, "name") + rapid.SampledFrom([]string{"", "", ".home.test", ".other.test"}).Draw(t, "suffix")
	})
)

// truth is what the generator gave one domain. The test reasons from this, and
// not from the inventory that it checks.
type truth struct {
	domain, uuid          string
	home, running         bool
	givenNames, sentNames []string // as they were given
	givenIPs, leasedIPs   []string
	// These are those of the given ones that --host states.
	statedName, statedIP string
}

func sometimes(t *rapid.T, oneIn int, label string) bool {
	return rapid.IntRange(1, oneIn).Draw(t, label) == oneIn
}

func drawDomain(t *rapid.T, s *scene, i int) truth {
	d := truth{domain: fmt.Sprint("vm_", i), home: !sometimes(t, 5, "elsewhere"), running: !sometimes(t, 5, "off")}
	if name := someName.Draw(t, "domain"); sometimes(t, 4, "named") &&
		!slices.ContainsFunc(s.Records.Domains, func(o inventory.Domain) bool { return o.Name == name }) {
		d.domain, d.givenNames = name, []string{name}
	}
	vm := s.VM(d.domain, map[bool]string{true: home, false: other}[d.home])
	d.uuid, vm.Domain().Running = vm.UUID, d.running
	if name, ip := someForm.Draw(t, "given"), someIP.Draw(t, "given"); sometimes(t, 2, "given") {
		d.givenNames, d.givenIPs = append(d.givenNames, name), append(d.givenIPs, ip)
		if d.home && sometimes(t, 4, "stated") {
			d.statedName, d.statedIP = name, ip
			s.State(d.domain + "=" + name + "," + ip)
		} else {
			vm.Reserve(strings.ToUpper(name), ip)
		}
	}
	for range rapid.IntRange(0, 2).Draw(t, "leases") {
		name, ip := someName.Draw(t, "sent"), someIP.Draw(t, "leased")
		life := rapid.SampledFrom([]time.Duration{time.Hour, time.Hour, time.Minute, -time.Minute}).Draw(t, "life")
		if vm.LeaseFor(name, ip, life); life > 0 {
			d.sentNames, d.leasedIPs = append(d.sentNames, name), append(d.leasedIPs, ip)
		}
	}
	return d
}

// drawScene makes a lab, and a request that is mostly one domain's own.
func drawScene(t *rapid.T, kind Kind) (*scene, []truth) {
	s := newScene(kind)
	s.Lab = fixture.New()
	var domains []truth
	for i := range rapid.IntRange(1, 4).Draw(t, "domains") {
		domains = append(domains, drawDomain(t, s, i))
	}
	for _, name := range rapid.SliceOfNDistinct(someForm, 0, 2, rapid.ID).Draw(t, "nodes") {
		s.Node(name, rapid.SampledFrom(domains).Draw(t, "on").uuid, someIP.Draw(t, "reported"))
		s.evidence.Heartbeats[name] = now.Add(-rapid.SampledFrom([]time.Duration{0, time.Hour}).Draw(t, "silence"))
	}
	// The same records may as well come from files.
	if n := s.Network(home); sometimes(t, 3, "files") {
		s.LeaseFile(n.Leases...)
		s.ReservationFile(n.Reservations...)
		n.Leases, n.Reservations = nil, nil
	}
	if sometimes(t, 4, "range") {
		s.allowAll()
	}

	asker := rapid.SampledFrom(domains).Draw(t, "asker")
	mostly := func(own []string, pool *rapid.Generator[string]) string {
		if len(own) == 0 || sometimes(t, 4, "foreign") {
			return pool.Draw(t, "any")
		}
		return rapid.SampledFrom(own).Draw(t, "own")
	}
	names, sans := slices.Concat(asker.givenNames, asker.sentNames), []string(nil)
	if kind == Serving {
		sans = []string{mostly(slices.Concat(asker.givenIPs, asker.leasedIPs), someIP), mostly(names, someForm)}
		sans = rapid.SampledFrom([][]string{sans, sans[:1], sans[1:]}).Draw(t, "SANs")
	}
	s.ask(mostly(names, someForm), sans...)
	return s, domains
}

func TestApprovedServingCSRCarriesNothingOfAnotherHost(t *testing.T) {
	approvals := 0
	rapid.Check(t, func(t *rapid.T) {
		s, domains := drawScene(t, Serving)
		if sometimes(t, 4, "DNS") {
			// What DNS gives to a host is no other's, so the checks below still hold.
			s.DNS("alias.home.test", someIP.Draw(t, "entry"))
		}
		verdict := s.judge()
		if !verdict.Approves() {
			return
		}
		approvals++
		at := slices.IndexFunc(domains, func(d truth) bool {
			return strings.HasPrefix(verdict.Message(), "domain "+d.domain+" ")
		})
		if at < 0 || !domains[at].running || !domains[at].home {
			t.Fatalf("no running host of the cluster stands behind: %s", verdict.Message())
		}
		me, others := domains[at], slices.Delete(slices.Clone(domains), at, at+1)
		node := strings.TrimPrefix(s.x509.Subject.CommonName, "system:node:")
		for _, name := range append(s.x509.DNSNames, node) {
			checkName(t, name, node, me, others)
		}
		for _, ip := range s.x509.IPAddresses {
			checkIP(t, ip.String(), s.policy.AllowAddresses != nil, me, others)
		}
	})
	if approvals == 0 {
		t.Error("nothing was approved, so nothing was checked")
	}
	t.Logf("%d approvals were checked", approvals)
}

func sameLabel(a, b string) bool { return inventory.ShortName(a) == inventory.ShortName(b) }

func checkName(t *rapid.T, name, node string, me truth, others []truth) {
	given := slices.ContainsFunc(me.givenNames, func(own string) bool { return sameLabel(own, name) })
	if !given && (sameLabel(name, "api") || !sameLabel(name, node)) {
		t.Fatalf("%s got the name %s", me.domain, name)
	}
	givenInFull := slices.Contains(me.givenNames, name) && strings.Contains(name, ".")
	for _, o := range others {
		for _, theirs := range o.givenNames {
			switch {
			case !sameLabel(theirs, name):
			case !given && !o.home && theirs != inventory.ShortName(name)+".home.test":
			case given && (!o.home || !o.running || sameLabel(name, "api")):
			case givenInFull && strings.Contains(theirs, ".") && theirs != name:
			case sameLabel(me.statedName, name) && theirs != o.statedName:
			default:
				t.Fatalf("%s got %s's name %s", me.domain, o.domain, name)
			}
		}
	}
}

func checkIP(t *rapid.T, ip string, hasRange bool, me truth, others []truth) {
	given := slices.Contains(me.givenIPs, ip)
	held := given || slices.Contains(me.leasedIPs, ip)
	if !held && !hasRange || ip == "192.0.2.1" && !given {
		t.Fatalf("%s got the address %s", me.domain, ip)
	}
	for _, o := range others {
		// The same address on another wire is another address, except to a range.
		if (o.home || !held) && (o.statedIP == ip || me.statedIP != ip && slices.Contains(o.givenIPs, ip) || !given &&
			slices.Contains(o.leasedIPs, ip)) {
			t.Fatalf("%s got %s's address %s", me.domain, o.domain, ip)
		}
	}
}

func shuffle[T any](t *rapid.T, list *[]T) { *list = rapid.Permutation(*list).Draw(t, "order") }

func TestOrderOfRecordsChangesNoVerdict(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, _ := drawScene(t, rapid.SampledFrom([]Kind{Client, Serving}).Draw(t, "kind"))
		for range rapid.IntRange(0, 3).Draw(t, "DNS") {
			s.DNS(someForm.Draw(t, "entry"), someIP.Draw(t, "entry"))
		}
		before := s.judge()
		for i := range s.Records.Networks {
			n := &s.Records.Networks[i]
			shuffle(t, &n.Leases)
			shuffle(t, &n.Reservations)
			shuffle(t, &n.DNS)
		}
		for _, file := range s.More {
			shuffle(t, &file.Networks[0].Leases)
			shuffle(t, &file.Networks[0].Reservations)
		}
		shuffle(t, &s.More)
		shuffle(t, &s.Records.Networks)
		shuffle(t, &s.Records.Domains)
		shuffle(t, &s.Cluster.Nodes)
		shuffle(t, &s.Options.ManualEntries)
		if after := s.judge(); after != before {
			t.Fatalf("the verdict changed from\n%+v to\n%+v", before, after)
		}
	})
}
