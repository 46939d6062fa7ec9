package hypervisor

import (
	"context"
	"time"

	"github.com/nodevouch/nodevouch/hypervisor/inventory"
)

// source is a hypervisor or a file. Read returns soon after ctx ends.
type source interface {
	Read(ctx context.Context) inventory.Records
	Close()
}

// readFunc is one way to read a source.
type readFunc func(source, context.Context) inventory.Records

// reader reads one source in the background, with at most one read under way.
type reader struct {
	source source
	// setting is what the source was opened for.
	setting string
	// answer delivers the read that is under way, and is nil if there is none.
	answer chan inventory.Records
	// caller is the context of whoever asked for that read, and cancel ends the read.
	caller context.Context
	cancel context.CancelFunc
	// failure is the last read, if it failed.
	failure *inventory.Records
	ended   endedLeases
}

// start begins a read, unless an earlier one is still under way.
func (r *reader) start(ctx context.Context, read readFunc) bool {
	if r.answer != nil {
		if len(r.answer) == 0 && r.caller.Err() == nil {
			return false
		}
		// That answer is too old to be evidence, but it tells whether the source is back.
		r.await(nil)
	}
	answer := make(chan inventory.Records, 1)
	limited, cancel := context.WithTimeout(ctx, ReadTimeout)
	r.answer, r.caller, r.cancel = answer, ctx, cancel
	go func() {
		defer cancel()
		answer <- read(r.source, limited)
	}()
	return true
}

// await returns the read that is under way, or the last failure if giveUp comes first.
func (r *reader) await(giveUp <-chan struct{}) inventory.Records {
	select {
	case <-giveUp:
		return *r.failure
	case records := <-r.answer:
		r.answer = nil
		records.EndedLeases = r.ended.update(records, time.Now())
		switch {
		case records.Err == nil:
			r.failure = nil
		case r.caller.Err() == nil:
			// A read that its caller cut short says nothing about the source.
			r.failure = &records
		}
		return records
	}
}

func (r *reader) close() {
	if r.answer != nil {
		r.cancel()
		r.await(nil)
	}
	r.source.Close()
}

// badURI stands for a libvirt that cannot be asked.
type badURI struct{ err error }

func (b badURI) Read(context.Context) inventory.Records {
	return inventory.Records{Source: "libvirt", Err: b.err}
}

func (badURI) Close() {}
