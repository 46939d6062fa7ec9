package hypervisor

import (
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// readFiles reads files of these texts. The first is a lease file.
func readFiles(t *testing.T, texts ...string) []inventory.Records {
	t.Helper()
	dir, old := t.TempDir(), time.Now().Add(-time.Hour)
	var paths []string
	for i, text := range texts {
		paths = append(paths, fmt.Sprint(dir, "/", i))
		must(t, os.WriteFile(paths[i], []byte(text), 0o600))
		must(t, os.Chtimes(paths[i], old, old))
	}
	s := Open(Settings{Leases: paths[:1], Reservations: paths[1:]})
	defer s.Close()
	records, _ := s.Read(t.Context())
	return records
}

func hostsOf(records []inventory.Records) (lines []string) {
	for _, h := range inventory.Join(records, inventory.Options{}, inventory.Cluster{}, time.Now()).Hosts() {
		words := slices.Clone(h.MACs)
		for _, name := range h.Names {
			words = append(words, name.Name)
		}
		for _, address := range h.Addresses {
			words = append(words, address.Addr.String())
		}
		slices.Sort(words)
		lines = append(lines, strings.Join(words, " "))
	}
	return lines
}

const (
	mac      = "52:54:00:00:07:01"
	reserved = "host a { hardware ethernet " + mac + "; fixed-address 192.0.2.7; "
	leased   = "0 " + mac + " 192.0.2.7 fig *\n"
	fig      = "192.0.2.7 " + mac + " fig"
)

func TestOrdinaryFilesGiveTheirHost(t *testing.T) {
	const subnet = "subnet 192.0.2.0 netmask 255.255.255.0 { "
	const named = reserved + `option host-name "fig"; }`
	for name, c := range map[string]struct {
		texts []string
		want  string
	}{
		"a host in a pool": {[]string{"", subnet + "pool { " + named + " } }"}, fig},
		"a zone": {
			[]string{"", reserved + "}", "$ORIGIN b.example.\nfig A 192.0.2.7\n"}, "192.0.2.7 " + mac + " fig.b.example",
		},
		"an address by name": {
			[]string{"", strings.Replace(reserved, "192.0.2.7", "fig.b.example", 1) + "}", "192.0.2.7 fig.b.example\n"},
			fig + " fig.b.example",
		},
		"a bond": {
			[]string{"", named + strings.Replace(named, "07:01", "07:02", 1)},
			"192.0.2.7 " + mac + " 52:54:00:00:07:02 fig",
		},
		"a reservation's subnet": {
			[]string{"", `option domain-name "a.example";` + subnet + `option domain-name "b.example"; }` + named},
			fig + " fig.b.example",
		},
		"a lease's subnet": {
			[]string{leased, "domain=a.example\ndomain=b.example,192.0.2.0/24\n"}, fig + " fig.b.example",
		},
		"a lease in no subnet": {
			[]string{leased, "domain=a.example\ndomain=b.example,198.51.100.0/24\n"}, fig + " fig.a.example",
		},
	} {
		if got := hostsOf(readFiles(t, c.texts...)); !slices.Equal(got, []string{c.want}) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestOnlyTheAdministratorsWordCountsBesideAnUnreadPart(t *testing.T) {
	records := readFiles(t, "0 52:54:00:00:07:02 192.0.2.8 yam *\n", mac+",192.0.2.7,fig\n")
	records[1].Partial = inventory.Problem{Found: "key is closed", Cause: fs.ErrPermission}
	if got, want := hostsOf(records), []string{fig, "192.0.2.8 52:54:00:00:07:02"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	inv := inventory.Join(records, inventory.Options{}, inventory.Cluster{}, time.Now())
	if hosts := inv.Hosts(); hosts[0].Unread != "" || !strings.Contains(hosts[1].Unread, "key is closed") {
		t.Errorf("got %+v, want only the guest held up", hosts)
	}
	if len(inv.Problems()) > 0 || len(inv.Warnings()) != 1 {
		t.Errorf("got %q and %q, want only a warning", inv.Problems(), inv.Warnings())
	}
}
