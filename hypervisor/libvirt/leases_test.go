package libvirt

import (
	"encoding/json"
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/samber/lo"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

func TestLeasesAreAskedForOnlyIfTheyMayHaveChanged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "br0.status")
		var leases []inventory.Lease
		add := func(n int) {
			for range n {
				addr := netip.AddrFrom4([4]byte{192, 0, 2, byte(len(leases))})
				leases = append(leases, inventory.Lease{MAC: "52:54:00:00:07:01", Addr: addr})
			}
		}
		save := func() {
			text, _ := json.Marshal(lo.Map(leases, func(l inventory.Lease, _ int) map[string]string {
				return map[string]string{"mac-address": l.MAC, "ip-address": l.Addr.String()}
			}))
			if err := errors.Join(os.WriteFile(path, text, 0o600), os.Chtimes(path, time.Now(), time.Now())); err != nil {
				t.Fatal(err)
			}
		}
		var cache leaseCache
		wantAsked := func(what string, want int) {
			t.Helper()
			asked := 0
			look := func() []inventory.Lease {
				got, _ := cache.get(path, func() ([]inventory.Lease, error) {
					asked++
					return slices.Clone(leases), nil
				})
				return got
			}
			first, second := look(), look()
			if asked != want || !slices.Equal(first, leases) || &first[0] != &second[0] {
				t.Errorf("%s: asked %d times in two looks, and got %d leases", what, asked, len(first))
			}
			time.Sleep(time.Second)
		}
		add(manyLeases)
		wantAsked("no file", 2)
		save()
		wantAsked("just written", 2)
		wantAsked("settled", 1)
		wantAsked("unchanged", 0)
		time.Sleep(leasesAge)
		wantAsked("old", 1)
		add(1)
		save()
		wantAsked("a late lease", 2)
		add(1)
		wantAsked("another daemon's file", 2)
	})
}
