// Package cache keeps the last good answer to each GET, for use when the
// dependency fails. It never answers while the dependency is well.
package cache

import (
	"container/list"
	"hash/maphash"
	"sync"

	"github.com/breakwater-dev/breakwater/internal/header"
)

// Answer is a stored response. Its members are shared and must not be changed.
type Answer struct {
	Status int
	Fields header.List
	Body   []byte
}

// Store holds answers up to a number of bytes, and drops the least recently
// used. The zero value holds none. It is safe for concurrent use.
type Store struct {
	mu       sync.Mutex
	maxBytes int64
	used     int64
	// recording counts the bodies on their way in, which have as much again.
	recording int64
	byURL     map[string]map[digest]*list.Element
	recency   list.List // of *entry, most recent first
	// writes counts writes by a hash of their URL. An answer that a write
	// overtook may be from before it, and is not kept.
	writes [256]uint32
}

var seed = maphash.MakeSeed()

func (s *Store) writesTo(url string) *uint32 {
	return &s.writes[maphash.String(seed, url)%uint64(len(s.writes))]
}

// Resize changes the bound, and keeps what fits.
func (s *Store) Resize(maxBytes int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.maxBytes = maxBytes
	s.evict()
}

// Written forgets every caller's answer for a URL.
func (s *Store) Written(url string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	*s.writesTo(url)++
	for _, element := range s.byURL[url] {
		s.remove(element)
	}
}

func (s *Store) get(key Key) *entry {
	s.mu.Lock()
	defer s.mu.Unlock()
	element := s.byURL[key.url][key.fields]
	if element == nil {
		return nil
	}
	s.recency.MoveToFront(element)
	return entryOf(element)
}

func (s *Store) forget(key Key) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.remove(s.byURL[key.url][key.fields])
}

// replace puts newer, which may be nil, in the place of old, if that is still there.
func (s *Store) replace(old, newer *entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	element := s.byURL[old.key.url][old.key.fields]
	if element == nil || entryOf(element) != old {
		return
	}
	s.remove(element)
	if newer != nil {
		s.add(newer)
	}
}

// put keeps e unless its URL was written since the count of writes was taken, or a
// later answer has overtaken its body.
func (s *Store) put(e *entry, writes uint32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	element := s.byURL[e.key.url][e.key.fields]
	if element != nil && entryOf(element).received.After(e.received) {
		return
	}
	s.remove(element)
	if writes == *s.writesTo(e.key.url) {
		s.add(e)
	}
}

func (s *Store) add(e *entry) {
	if e.size() > s.maxBytes {
		return
	}
	if s.byURL == nil {
		s.byURL = map[string]map[digest]*list.Element{}
	}
	if s.byURL[e.key.url] == nil {
		s.byURL[e.key.url] = map[digest]*list.Element{}
	}
	s.byURL[e.key.url][e.key.fields] = s.recency.PushFront(e)
	s.used += e.size()
	s.evict()
}

// reserve accounts for n more bytes of recording, or fewer if n is negative.
func (s *Store) reserve(n int64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if n > 0 && s.recording+n > s.maxBytes {
		return false
	}
	s.recording += n
	return true
}

func (s *Store) evict() {
	for s.used > s.maxBytes {
		s.remove(s.recency.Back())
	}
}

func (s *Store) remove(element *list.Element) {
	if element == nil {
		return
	}
	e := entryOf(element)
	s.recency.Remove(element)
	s.used -= e.size()
	delete(s.byURL[e.key.url], e.key.fields)
	if len(s.byURL[e.key.url]) == 0 {
		delete(s.byURL, e.key.url)
	}
}

func entryOf(element *list.Element) *entry {
	return element.Value.(*entry)
}
