package main

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/nodevouch/nodevouch/test/lab"
)

const (
	// A fault starts within maxLead of its round, so faults overlap in every order.
	maxLead = 5 * time.Second
	// maxLength is well above the 10 s after which nodevouch gives up a call.
	maxLength = 30 * time.Second
)

type fault struct {
	name  string
	cause func() (mend func())
}

// lane has faults that exclude each other. Each round has one from every lane.
type lane struct {
	deck[fault]
	// before and after, if set, run around the causing of its fault.
	before, after func()
	caused        map[string]int
}

func (s *soak) lanes() []*lane {
	stop := func(server *lab.Server, how func(*lab.Server, lab.T)) func() func() {
		return func() func() {
			how(server, s)
			return func() { server.Start(s) }
		}
	}
	kill, freeze := (*lab.Server).Kill, (*lab.Server).Freeze
	none := fault{"", func() func() { return func() {} }}
	lanes := []*lane{{
		deck: deck[fault]{all: []fault{none, none,
			{"libvirtd killed", stop(s.lab.Libvirtd, kill)},
			{"libvirtd frozen", stop(s.lab.Libvirtd, freeze)},
			{"libvirt link cut", func() func() { return s.libvirtLink.Cut(s) }},
			{"libvirt link dead", func() func() { return s.libvirtLink.Drop(s, 1) }},
			{"libvirt link lossy", func() func() { return s.libvirtLink.Drop(s, 0.1) }},
			{"libvirt link slow", func() func() { return s.libvirtLink.Delay(100 * time.Millisecond) }},
		}},
		// A host stops at the last moment, when nodevouch may not hear of it any more.
		before: func() {
			s.restless.Stop(s)
			s.restlessIsOff = true
		},
		after: func() { s.insist(justStopped, lab.Client(s.restless.Name)) },
	}, {
		deck: deck[fault]{all: []fault{none, none,
			{"API server killed", stop(s.lab.APIServer, kill)},
			{"API server frozen", stop(s.lab.APIServer, freeze)},
			{"etcd frozen", stop(s.lab.Etcd, freeze)},
			{"API link cut", func() func() { return s.apiLink.Cut(s) }},
			{"API link dead", func() func() { return s.apiLink.Drop(s, 1) }},
			{"403", func() func() { return s.account.Forbid(s) }},
			{"429", func() func() { return s.account.Throttle(s) }},
			{"kubeconfig deleted", func() func() {
				lab.Must(s, os.RemoveAll(filepath.Dir(s.kubeconfig)))
				return s.writeKubeconfig
			}},
			{"kubeconfig half written", func() func() {
				lab.Must(s, os.Truncate(s.kubeconfig, 500))
				return s.writeKubeconfig
			}},
			{"credential refused", func() func() {
				lab.WriteKubeconfig(s, s.kubeconfig, s.apiLink.URL(), "expired")
				s.account.Renew(s)
				return s.writeKubeconfig
			}},
		}},
	}, {
		deck: deck[fault]{all: []fault{none, none,
			{"disk full", func() func() { return s.disk.Fill(s) }},
			{"nodevouch frozen", func() func() {
				s.daemon.Freeze()
				return s.daemon.Thaw
			}},
			{"second nodevouch, killed", func() func() { return s.lab.Run(s, nil, s.flags()...).Kill }},
		}},
	}}
	for i, l := range lanes {
		l.dice, l.caused = s.dice(uint64(1+i)), map[string]int{}
	}
	return lanes
}

// storm returns when each lane's fault has come and been mended.
func (s *soak) storm(lanes []*lane) {
	var running sync.WaitGroup
	for _, l := range lanes {
		f, lead, length := l.draw(), upTo(l.dice, maxLead), upTo(l.dice, maxLength)
		running.Go(func() {
			if time.Sleep(lead); l.before != nil {
				l.before()
			}
			mend := f.cause()
			if l.after != nil {
				running.Go(l.after)
			}
			if f.name != "" {
				l.caused[f.name]++
				s.say("%s for %s", f.name, length.Round(100*time.Millisecond))
				time.Sleep(length)
			}
			mend()
		})
	}
	running.Wait()
}

func printFaults(lanes []*lane) {
	fmt.Printf("%-28s %8s\n", "FAULT", "TIMES")
	for _, l := range lanes {
		for _, f := range l.all {
			if f.name != "" {
				fmt.Printf("%-28s %8d\n", f.name, l.caused[f.name])
			}
		}
	}
	fmt.Println()
}
