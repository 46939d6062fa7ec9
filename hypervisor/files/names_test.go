package files

import (
	"os"
	"testing"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// Many labs give a master the alias etcd-0, which comes first in the alphabet.
func TestAnAliasIsNotTheHostsName(t *testing.T) {
	const (
		labelled = "host kiwi { hardware ethernet 52:54:00:00:00:0a; fixed-address 192.0.2.11; }"
		bare     = "52:54:00:00:00:0a,192.0.2.11"
		zone     = "$ORIGIN lab.test.\n"
	)
	for name, c := range map[string]struct{ reservation, names string }{
		"first in a zone":            {bare, zone + "kiwi A 192.0.2.11\netcd-0 A 192.0.2.11"},
		"first in a hosts file":      {bare, "192.0.2.11 kiwi.lab.test\n192.0.2.11 etcd-0.lab.test"},
		"first in its line":          {bare, "192.0.2.11 kiwi.lab.test etcd-0.lab.test"},
		"first in a host-record":     {bare, "host-record=kiwi.lab.test,etcd-0.lab.test,192.0.2.11"},
		"the label, in a zone":       {labelled, zone + "etcd-0 A 192.0.2.11\nkiwi A 192.0.2.11"},
		"the label, in a hosts file": {labelled, "192.0.2.11 etcd-0.lab.test kiwi.lab.test"},
	} {
		t.Run(name, func(t *testing.T) {
			var records []inventory.Records
			for _, text := range []string{c.reservation, c.names} {
				path := t.TempDir() + "/file"
				write(t, path, text)
				if err := os.Chtimes(path, time.Time{}, time.Now().Add(-time.Minute)); err != nil {
					t.Fatal(err)
				}
				records = append(records, NewReservations(path).Read(t.Context()))
			}
			hosts := inventory.Join(records, inventory.Options{EveryNetwork: true}, inventory.Cluster{}, time.Now()).Hosts()
			if len(hosts) != 1 {
				t.Fatalf("hosts = %v", hosts)
			}
			_, hasAlias := hosts[0].Name("etcd-0.lab.test")
			if !hasAlias || hosts[0].Names[0].Name != "kiwi.lab.test" {
				t.Errorf("names = %v, want kiwi.lab.test and then the alias", hosts[0].Names)
			}
		})
	}
}
