package cache

import (
	"bytes"
	"net/http"
	"time"

	"github.com/breakwater-dev/breakwater/internal/agent/block"
	"github.com/breakwater-dev/breakwater/internal/header"
)

// Request is a GET or a HEAD. Its Fields must stay as they are until it is answered.
type Request struct {
	// URL is the path and query.
	Method, Host, URL string
	Fields            header.List
}

// Lookup is one request's business with a Store: to be answered from it, or to
// leave its answer there. The zero value does neither.
type Lookup struct {
	store   *Store
	request Request
	key     Key
	writes  uint32
	// entry is being recorded, with body.
	entry *entry
	body  block.Chain
}

// Lookup is called before the request is sent.
func (s *Store) Lookup(request Request, ignore []string) Lookup {
	l := Lookup{store: s, request: request, key: newKey(request.Host, request.URL, request.Fields, ignore)}
	s.mu.Lock()
	defer s.mu.Unlock()
	l.writes = *s.writesTo(request.URL)
	return l
}

// stored returns the entry that the request selects, or nil.
func (l *Lookup) stored() *entry {
	e := l.store.get(l.key)
	if e == nil || e.variant != variantOf(l.request.Fields, e.Fields) {
		return nil
	}
	return e
}

// Stale answers the request from the store, if the policy's maxStale, the
// dependency and the caller all allow that.
func (l *Lookup) Stale(maxStale time.Duration) (Answer, bool) {
	if l.store == nil {
		return Answer{}, false
	}
	e := l.stored()
	if e == nil || !e.usable(l.request.Fields, maxStale) {
		return Answer{}, false
	}
	return e.answerTo(l.request)
}

// Answered takes note of the dependency's response. If it is worth keeping,
// Record then takes its body, and Finish must be called.
func (l *Lookup) Answered(status int, response header.List) {
	if l.store == nil {
		return
	}
	switch status {
	case http.StatusOK, http.StatusNonAuthoritativeInfo, http.StatusNoContent:
		switch {
		case l.request.Method == http.MethodHead:
			l.revise(status, response)
		case l.mayKeep(response) && !l.partial(response):
			l.begin(status, response)
		default:
			l.store.forget(l.key)
		}
	case http.StatusPartialContent, http.StatusNotModified, http.StatusPreconditionFailed:
		l.revise(status, response)
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound, http.StatusGone,
		http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther, http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		l.store.forget(l.key)
	}
}

// begin starts to record an answer. The stored one stays until the body is whole,
// unless the head already shows that it is out of date.
func (l *Lookup) begin(status int, response header.List) {
	l.entry = newEntry(l.key, l.request.Fields, status, response)
	old := l.store.get(l.key)
	if old != nil && old.compareValidators(response) == outdated {
		l.store.replace(old, nil)
	}
}

func (l *Lookup) mayKeep(response header.List) bool {
	return !l.request.Fields.Has("cache-control", "no-store") && servableStale(response)
}

// partial reports whether a 200 holds only the bytes that were asked for, as some servers' do.
func (l *Lookup) partial(response header.List) bool {
	_, inBytes := cutBytesUnit(l.request.Fields.Get("range"))
	return inBytes && response.Get("content-range") != ""
}

// revise renews or forgets the stored answer by a response that brings no whole body.
func (l *Lookup) revise(status int, response header.List) {
	e := l.stored()
	if e == nil {
		return
	}
	found := e.compare(l.request.Fields, status, response)
	switch {
	case found == outdated, status != http.StatusPreconditionFailed && !servableStale(response):
		l.store.replace(e, nil)
	case found == current && l.mayKeep(response):
		l.store.replace(e, e.renewed(l.request.Fields, response))
	}
}

// Recording reports whether the body is wanted.
func (l *Lookup) Recording() bool { return l.entry != nil }

// Record adds a piece of the body. One that outgrows the store is given up.
func (l *Lookup) Record(p []byte) {
	if l.entry == nil {
		return
	}
	if !l.store.reserve(int64(len(p))) {
		l.Finish(false)
		l.store.forget(l.key) // what is there is no longer the last good answer
		return
	}
	l.body.Append(p)
}

// Finish stores the answer if its body was complete.
func (l *Lookup) Finish(complete bool) {
	e := l.entry
	if e == nil {
		return
	}
	l.entry = nil
	l.store.reserve(-int64(l.body.Len()))
	defer l.body.Release()
	if complete {
		e.Body = bytes.Join(l.body, nil)
		l.store.put(e, l.writes)
	}
}
