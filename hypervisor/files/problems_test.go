package files

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor/dhcp"
	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

func TestEachCauseHasItsKindAndFix(t *testing.T) {
	included := fmt.Errorf("line 3: %w", &fs.PathError{Op: "open", Path: "/etc/my hosts", Err: fs.ErrPermission})
	for _, c := range []struct {
		newFile func(string) *File
		err     error
		kind    inventory.ProblemKind
		fix     string
	}{
		{NewLeases, included, denied, `-d: sudo setfacl -m "u:${USER}:r" '/etc/my hosts'`},
		{NewLeases, fs.ErrNotExist, missing, "the path of --leases,"},
		{NewReservations, fs.ErrNotExist, missing, "the path of --reservations,"},
		{NewLeases, os.ErrDeadlineExceeded, hangs, "its file system"},
		{NewLeases, errors.New("it is no lease file"), unusable, "--leases takes what a DHCP server wrote"},
	} {
		f := c.newFile(t.TempDir() + "/f")
		f.parse = func(string) (dhcp.File, error) { return dhcp.File{}, c.err }
		p, _ := errors.AsType[inventory.Problem](f.Read(t.Context()).Err)
		if p.Kind != c.kind || p.Found != c.err.Error() || !strings.Contains(p.Fix+" "+p.Command, c.fix) ||
			!errors.Is(p, c.err) {
			t.Errorf("%v: got %#v, want %q and %q", c.err, p, c.kind, c.fix)
		}
	}
}

func TestABadFileOfADirectoryMakesItsRecordsPartial(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		write(t, dir+"/hosts", iscHost)
		write(t, dir+"/zone", "$TTL 1h\nkiwi A 192.0.2.11\n")
		if err := os.Chtimes(dir, time.Now(), time.Now()); err != nil {
			t.Fatal(err)
		}
		r := NewReservations(dir).Read(t.Context())
		if namesIn(r) != "a" || !strings.Contains(fmt.Sprint(r.Partial), "the name of its zone") {
			t.Errorf("got %+v", r)
		}
		r = NewReservations(dir).WithDNSDomains([]string{"lab.test"}).Read(t.Context())
		if r.Partial != nil || fmt.Sprint(r.Networks[0].DNS) != "[{kiwi.lab.test 192.0.2.11}]" {
			t.Errorf("with a DNS domain: got %+v", r)
		}
	})
}
