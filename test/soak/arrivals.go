package main

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/nodevouch/nodevouch/test/lab"
)

// kind is a sort of CSR.
type kind struct {
	name string
	// reason is why it must stay pending. A genuine kind has none.
	reason string
}

func (k kind) genuine() bool { return k.reason == "" }

// These two are filed by the rounds, and not at random.
var (
	restarted   = kind{name: "restarted-host"}
	justStopped = kind{"just-stopped-host", "HostOff"}
)

// arrival makes a request from a random waiting host, and two different joined ones.
type arrival struct {
	kind
	request func(waiting, joined, other host) lab.Request
}

func (s *soak) arrivals() []arrival {
	return []arrival{
		{kind{"client", ""}, func(w, _, _ host) lab.Request { return lab.Client(w.name) }},
		{kind{"serving", ""}, func(_, j, _ host) lab.Request { return lab.Serving(j.name, j.name, j.ip) }},
		{kind{"client-by-lease", ""}, func(_, _, _ host) lab.Request { return lab.Client(guestName) }},
		{kind{"serving-by-lease", ""}, func(_, _, _ host) lab.Request {
			return lab.Serving(guestName, guestName, s.guestIP)
		}},
		{kind{"unknown-host", "UnknownHost"}, func(_, _, _ host) lab.Request { return lab.Client("stranger") }},
		{kind{"other-network", "UnknownHost"}, func(_, _, _ host) lab.Request { return lab.Client(s.elsewhere.Name) }},
		{kind{"host-off", "HostOff"}, func(_, _, _ host) lab.Request { return lab.Client(s.off.Name) }},
		{kind{"live-nodes-name", "Superseded"}, func(_, j, _ host) lab.Request { return lab.Client(j.name) }},
		{kind{"foreign-address", "ForeignAddress"}, func(_, j, o host) lab.Request {
			return lab.Serving(j.name, j.name, o.ip)
		}},
		{kind{"foreign-name", "ForeignName"}, func(_, j, o host) lab.Request { return lab.Serving(j.name, o.name, j.ip) }},
		{kind{"wrong-requester", "WrongRequester"}, func(_, j, o host) lab.Request {
			r := lab.Serving(j.name, j.name, j.ip)
			r.User = "system:node:" + o.name
			return r
		}},
	}
}

func (s *soak) kinds() []kind {
	kinds := []kind{restarted}
	for _, a := range s.arrivals() {
		kinds = append(kinds, a.kind)
	}
	return append(kinds, justStopped)
}

// arrive files two CSRs a second on average. Like a kubelet, it tries again
// while the API server is away.
func (s *soak) arrive(ctx context.Context) {
	dice := s.dice(0)
	arrivals := deck[arrival]{all: s.arrivals(), dice: dice}
	for ctx.Err() == nil {
		a, joined := arrivals.draw(), dice.Perm(len(s.joined))
		s.insist(a.kind, a.request(s.waiting[dice.IntN(len(s.waiting))], s.joined[joined[0]], s.joined[joined[1]]))
		time.Sleep(upTo(dice, time.Second))
	}
}

func (s *soak) insist(k kind, r lab.Request) {
	lab.Eventually(s, "the API server to take a CSR", func() bool { return attempt(func(t lab.T) { s.file(t, k, r) }) })
}

func (s *soak) file(t lab.T, k kind, r lab.Request) (name string) {
	// The entry comes first, since a request that fails may have been carried out.
	name = s.ledger.enter(k)
	s.lab.File(t, r.Named(name))
	s.ledger.confirm(name)
	return name
}

// deck deals at random, but everything once before anything twice.
type deck[T any] struct {
	all  []T
	dice *rand.Rand
	left []int
}

func (d *deck[T]) draw() T {
	if len(d.left) == 0 {
		d.left = d.dice.Perm(len(d.all))
	}
	next := d.all[d.left[0]]
	d.left = d.left[1:]
	return next
}
