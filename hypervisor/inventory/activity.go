package inventory

import "time"

// This file has what a hypervisor sees of a guest's work. It changes all the time, so it is no part
// of the Records, and no verdict rests on it.

// Halt is libvirt's reason why a domain does not run, if that is a fault.
type Halt string

// The reasons.
const (
	// HaltedByStorage is a domain that is paused because its disk could not be read or written.
	HaltedByStorage Halt = "storage"
	// HaltedByCrash is a domain whose guest panicked, or whose QEMU ended unasked.
	HaltedByCrash Halt = "crash"
)

// Sample is a domain's state and counters at one moment. The counters start with the domain.
type Sample struct {
	At   time.Time
	Halt Halt
	// HasCounters is false if the domain does not run, or is busy with a job such as a snapshot.
	HasCounters bool
	CPU         time.Duration
	// Written and Received are in bytes. PacketsSent leaves out what only reaches the guest, such as broadcasts.
	Written, Received, PacketsSent uint64
}

// Activity is what has been seen of one domain.
type Activity struct {
	Halt Halt
	// Rates is nil until the counters have been read twice.
	Rates *Rates
	// QuietSince is since when it is known to have sent no packet and written nothing. It is zero if that is not known.
	QuietSince time.Time
	// Worked is when it was last seen to write or download in earnest, or zero.
	Worked  time.Time
	Console Console
}

// Rates are averages for one second. A CPU of 1 is one whole processor.
type Rates struct{ CPU, Written, Received float64 }

// WorkRate is how many bytes a second an installer moves at least, and a guest that only waits does not.
const WorkRate = 200_000

// IsWork reports whether the guest writes or downloads in earnest.
func (r Rates) IsWork() bool { return max(r.Written, r.Received) >= WorkRate }

// Console is the end of the log of a domain's console.
type Console struct {
	// WasSought is false until the domain has been read once.
	WasSought bool
	// Path is empty if the domain keeps no log.
	Path string
	// Remote is set if the log is on another machine.
	Remote bool
	// Problem is why the log cannot be read, or nil.
	Problem *Problem
	// Written is when the log last grew.
	Written time.Time
	// Lines are the guest's own text, and may hold passwords. They must reach no log and no file.
	Lines []string
}
