package hypervisor

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// countingSources take 100 ms over a read, whose one record has its number and its kind.
type countingSources struct {
	reads int
	hints chan struct{}
}

func (c *countingSources) read(kind string) ([]inventory.Records, time.Time) {
	asked := time.Now()
	c.reads++
	time.Sleep(100 * time.Millisecond)
	return []inventory.Records{{Source: fmt.Sprint(c.reads, kind)}}, asked
}

func (c *countingSources) Read(context.Context) ([]inventory.Records, time.Time) { return c.read("") }
func (c *countingSources) Configure(Settings)                                    {}
func (c *countingSources) Close()                                                {}

func (c *countingSources) ReadAfresh(context.Context) ([]inventory.Records, time.Time) {
	return c.read(" afresh")
}

func (c *countingSources) Watch(ctx context.Context, changed func()) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-c.hints:
			changed()
		}
	}
}

func TestSharedReads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sources := &countingSources{hints: make(chan struct{})}
		shared := newShared(sources, Settings{})
		go shared.Run(t.Context())
		expect := func(read func(context.Context) ([]inventory.Records, time.Time), want string) {
			if records, _ := read(t.Context()); records[0].Source != want {
				t.Errorf("got the read %+v, want %s", records[0], want)
			}
		}
		a, b, c := shared.Share(Settings{}), shared.Share(Settings{}), shared.Share(Settings{})

		// Those who ask during a read get the next, which is as deep as any of them needs.
		var reading sync.WaitGroup
		reading.Go(func() { expect(a.Read, "1") })
		time.Sleep(time.Millisecond)
		reading.Go(func() { expect(b.Read, "2 afresh") })
		reading.Go(func() { expect(c.ReadAfresh, "2 afresh") })
		reading.Wait()

		expect(a.ReadRecent, "2 afresh")
		expect(a.Read, "3")
		time.Sleep(maxReuse)
		expect(b.ReadRecent, "4")

		told := 0
		go a.Watch(t.Context(), func() { told++ })
		go b.Watch(t.Context(), func() { told++ })
		synctest.Wait()
		sources.hints <- struct{}{}
		synctest.Wait()
		if told != 2 {
			t.Errorf("%d of 2 were told of a changed file", told)
		}
		expect(c.ReadRecent, "5")

		// A cluster that still has its old settings must not judge by the new sources.
		next := Settings{Leases: []string{"more"}}
		shared.Configure(next)
		a.Configure(next)
		expect(a.ReadRecent, "6")
		if records, _ := b.ReadRecent(t.Context()); records[0].Err == nil {
			t.Errorf("with the old settings, got %+v", records)
		}

		// A caller who gives up gets a failure, and does not end the read of another.
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		if records, _ := a.Read(ctx); len(records) != 1 || records[0].Err == nil {
			t.Errorf("after giving up, got %+v", records)
		}
		expect(a.ReadRecent, "7")
	})
}
