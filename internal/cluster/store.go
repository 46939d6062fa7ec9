package cluster

import (
	"cmp"
	"slices"
	"sync"
	"time"
)

// entry is the plain value of one object.
type entry[T any] struct {
	namespace, name string
	value           *T
}

func (e entry[T]) compare(other entry[T]) int {
	return cmp.Or(cmp.Compare(e.namespace, other.namespace), cmp.Compare(e.name, other.name))
}

// store is the cache of one resource.
type store[T any] struct {
	mu sync.Mutex
	// entries are sorted by namespace and name.
	entries []entry[T]
	changes uint64
	// listed is when the last list was asked for. It is zero once the store was found to be wrong.
	listed time.Time
	// current is a time up to which it is known to have every change.
	current time.Time
}

func (s *store[T]) replace(entries []entry[T], asked time.Time) {
	slices.SortFunc(entries, entry[T].compare)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.entries, s.listed, s.current = entries, asked, asked
	s.changes++
}

// put removes an entry that has no value. It returns the value that was there, or nil.
func (s *store[T]) put(e entry[T]) (before *T) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.changes++
	at, found := slices.BinarySearchFunc(s.entries, e, entry[T].compare)
	if found {
		before = s.entries[at].value
	}
	switch {
	case found && e.value != nil:
		s.entries[at] = e
	case found:
		s.entries = slices.Delete(s.entries, at, at+1)
	case e.value != nil:
		s.entries = slices.Insert(s.entries, at, e)
	}
	return before
}

func (s *store[T]) size() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.entries)
}

// caughtUp notes that the store has every change that the server had at that time.
func (s *store[T]) caughtUp(at time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.current = at
}

// doubt has the store listed again, and vouch for nothing until then.
func (s *store[T]) doubt() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listed = time.Time{}
}

func (s *store[T]) times() (listed, current time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.listed, s.current
}

// stamp is different after each change to a feed.
type stamp struct {
	outcome *outcome
	changes uint64
}

func (f *feed[T]) stamp() stamp {
	if f == nil {
		return stamp{}
	}
	f.store.mu.Lock()
	defer f.store.mu.Unlock()
	return stamp{f.last.Load(), f.store.changes}
}

// list returns the values, sorted by namespace and name. A nil feed is one that
// is turned off.
func (f *feed[T]) list() ([]T, error) { return pick(f, func(value T) (T, bool) { return value, true }) }

// pick is list for a part of each value that has it.
func pick[T, P any](f *feed[T], part func(T) (P, bool)) (parts []P, err error) {
	if f == nil {
		return nil, nil
	}
	if now := f.outcome(); !now.serving {
		return nil, now.err
	}
	f.store.mu.Lock()
	defer f.store.mu.Unlock()
	for i, e := range f.store.entries {
		p, has := part(*e.value)
		if has && parts == nil {
			parts = make([]P, 0, len(f.store.entries)-i)
		}
		if has {
			parts = append(parts, p)
		}
	}
	return parts, nil
}
