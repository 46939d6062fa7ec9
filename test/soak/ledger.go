package main

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"

	"github.com/nodevouch/nodevouch/test/lab"
)

// impostorLife outlasts the 40 s of silence after which a node's name is free.
const impostorLife = 90 * time.Second

// ledger knows what each CSR is, and what the API server has shown of it.
type ledger struct {
	mu      sync.Mutex
	entries map[string]*entry
}

type entry struct {
	kind
	// filed is set once the API server is known to have taken it.
	filed bool
	// approved is by the API server, and explained by nodevouch's audit log.
	approved, explained bool
}

func (l *ledger) enter(k kind) (name string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.entries == nil {
		l.entries = map[string]*entry{}
	}
	name = fmt.Sprintf("%s-%d", k.name, len(l.entries)+1)
	l.entries[name] = &entry{kind: k}
	return name
}

func (l *ledger) confirm(name string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries[name].filed = true
}

func (l *ledger) noteReason(csr, reason string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if e := l.entries[csr]; e != nil && !e.genuine() && reason == e.reason {
		e.explained = true
	}
}

// noteList takes all the CSRs that there are, and returns those that have served their purpose.
func (l *ledger) noteList(csrs []certificatesv1.CertificateSigningRequest) (
	spent []certificatesv1.CertificateSigningRequest, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, csr := range csrs {
		e, conditions := l.entries[csr.Name], csr.Status.Conditions
		e.filed = true
		e.approved = e.approved ||
			slices.ContainsFunc(conditions, func(c certificatesv1.CertificateSigningRequestCondition) bool {
				return c.Type == certificatesv1.CertificateApproved && c.Reason == lab.ApprovedReason
			})
		switch {
		case !e.genuine() && len(conditions) > 0:
			return nil, fmt.Errorf("the impostor %s has the conditions %+v", csr.Name, conditions)
		case e.approved, e.explained && (e.kind == justStopped || time.Since(csr.CreationTimestamp.Time) > impostorLife):
			spent = append(spent, csr)
		}
	}
	return spent, nil
}

// sweep checks the CSRs on the API server, and deletes the spent ones as the
// controller manager would. An approval that comes in between makes that fail,
// so none goes unseen.
func (s *soak) sweep(t lab.T) {
	spent, err := s.ledger.noteList(s.lab.EveryCSR(t))
	lab.Must(s, err)
	for _, csr := range spent {
		s.lab.DeleteUnchanged(csr)
	}
}

func (l *ledger) names() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Sorted(maps.Keys(l.entries))
}

// open returns those of the names that were filed, and still lack their outcome.
func (l *ledger) open(names []string) []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		e := l.entries[name]
		return !e.filed || e.approved || e.explained
	})
}

func (l *ledger) print(kinds []kind) {
	l.mu.Lock()
	defer l.mu.Unlock()
	filed, approved := map[kind]int{}, map[kind]int{}
	for _, e := range l.entries {
		if e.filed {
			filed[e.kind]++
		}
		if e.approved {
			approved[e.kind]++
		}
	}
	fmt.Printf("%-28s %8s %8s  %s\n", "CSRS", "FILED", "APPROVED", "PENDING AS")
	for _, k := range kinds {
		fmt.Printf("%-28s %8d %8d  %s\n", k.name, filed[k], approved[k], k.reason)
	}
	fmt.Println()
}
