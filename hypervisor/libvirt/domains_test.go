package libvirt

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/digitalocean/go-libvirt"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// fakeDaemon has the running domains a to g, and no network. Like libvirtd, it serves
// five calls of a connection at a time.
type fakeDaemon struct {
	mu sync.Mutex
	// delay is how long a domain's XML takes, and refusal the code with which it then fails.
	delay   map[byte]time.Duration
	refusal map[byte]libvirt.ErrorNumber
	// xmlCalls counts the calls for each domain, and open the connections.
	xmlCalls map[byte]int
	open     int
}

const fakeDomains = "abcdefg"

func newFakeDaemon(t *testing.T) (*fakeDaemon, *Libvirt) {
	f := &fakeDaemon{delay: map[byte]time.Duration{}, refusal: map[byte]libvirt.ErrorNumber{}, xmlCalls: map[byte]int{}}
	source := &Libvirt{endpoint: endpoint{dial: func(context.Context) (net.Conn, error) {
		ours, theirs := net.Pipe()
		go f.serve(theirs)
		return ours, nil
	}}}
	t.Cleanup(func() {
		source.Close()
		time.Sleep(time.Hour)
	})
	return f, source
}

func (f *fakeDaemon) with(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
}

// xdr encodes numbers, strings and raw bytes as libvirt's protocol does.
func xdr(values ...any) (out []byte) {
	for _, value := range values {
		switch value := value.(type) {
		case int:
			out = binary.BigEndian.AppendUint32(out, uint32(value))
		case string:
			out = append(out, xdr(len(value), []byte(value), make([]byte, -len(value)&3))...)
		case []byte:
			out = append(out, value...)
		}
	}
	return out
}

func (f *fakeDaemon) serve(conn net.Conn) {
	f.with(func() { f.open++ })
	defer f.with(func() { f.open-- })
	slots := make(chan struct{}, 5)
	for {
		slots <- struct{}{}
		var length uint32
		if binary.Read(conn, binary.BigEndian, &length) != nil {
			return
		}
		call := make([]byte, length-4)
		_, _ = io.ReadFull(conn, call)
		go func() {
			const reply = 1
			status, body := f.answer(binary.BigEndian.Uint32(call[8:]), call[24:])
			_, _ = conn.Write(xdr(28+len(body), call[:12], reply, call[16:20], status, body))
			<-slots
		}()
	}
}

func (f *fakeDaemon) answer(procedure uint32, args []byte) (status int, body []byte) {
	const getXML, listDomains = 14, 273
	switch procedure {
	case listDomains:
		for i, name := range fakeDomains {
			body = xdr(body, string(name), i, 0, 0, 0, i+1)
		}
		return 0, xdr(len(fakeDomains), body, len(fakeDomains))
	case getXML:
		name := args[4]
		var delay time.Duration
		var refusal libvirt.ErrorNumber
		f.with(func() {
			f.xmlCalls[name]++
			delay, refusal = f.delay[name], f.refusal[name]
		})
		time.Sleep(delay)
		if refusal != 0 {
			return 1, xdr(int(refusal), 0, 1, "refused", 2)
		}
		return 0, xdr("<domain><devices><interface/></devices></domain>")
	}
	// Any other list is empty.
	return 0, xdr(0, 0)
}

// summary has each domain's name, with ! if it is unread, or ? if it never was read and has no NICs.
func summary(records inventory.Records) string {
	if records.Err != nil {
		return records.Err.Error()
	}
	var text string
	for _, d := range records.Domains {
		text += d.Name
		switch {
		case d.NeverRead && d.Unread != nil && len(d.NICs) == 0:
			text += "?"
		case d.NeverRead || len(d.NICs) != 1:
			text += fmt.Sprintf("%+v", d)
		case d.Unread != nil:
			text += "!"
		}
	}
	return text
}

func wantDomains(t *testing.T, records inventory.Records, want string) {
	t.Helper()
	if got := summary(records); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestBusyDomainsHoldUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, source := newFakeDaemon(t)
		makeBusy := func(names string) {
			for _, name := range []byte(names) {
				f.with(func() { f.delay[name], f.refusal[name] = 30*time.Second, libvirt.ErrOperationTimeout })
			}
		}
		makeBusy("a")
		wantDomains(t, source.Read(t.Context()), "a?bcdefg")
		makeBusy("bcdef")
		wantDomains(t, source.Read(t.Context()), "a?bcdefg")
		time.Sleep(time.Millisecond)
		wantDomains(t, source.ReadAfresh(t.Context()), "a?b!c!d!e!f!g")

		before := time.Now()
		records := source.ReadAfresh(t.Context())
		wantDomains(t, records, "a?b!c!d!e!f!g")
		f.with(func() {
			if f.xmlCalls['a'] != 1 || time.Since(before) > 0 {
				t.Errorf("a got %d calls, and the read waited %s", f.xmlCalls['a'], time.Since(before))
			}
		})
		if p, _ := errors.AsType[inventory.Problem](records.Domains[1].Unread); !strings.HasPrefix(p.Found,
			"the domain b is busy") {
			t.Errorf("got %#v", p)
		}

		// The daemon gives up on the calls, and the jobs go on.
		time.Sleep(time.Minute)
		wantDomains(t, source.Read(t.Context()), "a?b!c!d!e!f!g")
		source.Close()
		wantDomains(t, source.Read(t.Context()), "a?b!c!d!e!f!g")

		f.with(func() { clear(f.delay); clear(f.refusal) })
		time.Sleep(time.Minute)
		wantDomains(t, source.Read(t.Context()), "abcdefg")
		f.with(func() {
			if f.open != 1 {
				t.Errorf("%d connections are open", f.open)
			}
		})
	})
}

func TestARefusalConcernsOnlyItsDomain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, source := newFakeDaemon(t)
		f.refusal['a'], f.refusal['b'] = libvirt.ErrNoDomain, libvirt.ErrAccessDenied
		records := source.Read(t.Context())
		wantDomains(t, records, "b?cdefg")
		if got := fmt.Sprint(records.Domains[0].Unread); got != "the XML of the domain b cannot be read: refused" {
			t.Errorf("got %s", got)
		}
		f.with(func() { clear(f.refusal) })
		wantDomains(t, source.Read(t.Context()), "abcdefg")
	})
}
