// Package resolve turns names into addresses for the agent. It keeps DNS off
// the path of most calls, and keeps a DNS fault from failing them.
package resolve

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"sync"
	"time"
)

// FreshFor is how long an answer is used before the name is looked up again.
const FreshFor = 5 * time.Second

const (
	// retryAfter is how long a failed lookup keeps the next one from starting.
	retryAfter = time.Second
	// patience is how long a lookup may hold up callers that could use the
	// last good answer instead.
	patience      = 100 * time.Millisecond
	lookupTimeout = 15 * time.Second

	// The last good answer outlives a DNS outage for long, but a name that no
	// longer exists only briefly: its addresses may soon be someone else's.
	keepThroughOutage = time.Hour
	keepWhenGone      = 30 * time.Second

	maxNames = 1024
)

// LookupFunc asks for a name's addresses. It must return once ctx ends.
type LookupFunc func(ctx context.Context, host string) ([]netip.Addr, error)

// Resolver is a bounded cache in front of a LookupFunc. It is safe for
// concurrent use, and runs a goroutine only while a lookup is under way.
type Resolver struct {
	lookup LookupFunc

	mu    sync.Mutex // guards names and every entry in it
	names map[string]*entry
}

type entry struct {
	addrs    []netip.Addr // the last good answer
	answered time.Time    // when addrs came
	err      error        // of the last lookup
	due      time.Time    // when to look up again
	used     time.Time

	done    chan struct{} // closed when the running lookup ends; nil if none runs
	started time.Time
}

// New returns a Resolver that asks lookup, or the system if lookup is nil.
func New(lookup LookupFunc) *Resolver {
	if lookup == nil {
		lookup = systemLookup
	}
	return &Resolver{lookup: lookup, names: map[string]*entry{}}
}

// Lookup returns at least one address for host, or an error. When a lookup
// fails or is slow it returns the last good answer. An IP literal is its own
// answer. The slice is shared, so callers must not change it.
func (r *Resolver) Lookup(ctx context.Context, host string) ([]netip.Addr, error) {
	if mayBeLiteral(host) {
		if addr, err := netip.ParseAddr(host); err == nil {
			return []netip.Addr{addr}, nil
		}
	}
	now := time.Now()
	r.mu.Lock()
	defer r.mu.Unlock()
	host = strings.ToLower(host)
	e := r.entry(host)
	if e == nil {
		return nil, fmt.Errorf("lookup %s: %d other lookups are under way", host, maxNames)
	}
	e.used = now
	if now.Before(e.due) {
		return e.answer(now)
	}
	if e.done == nil {
		e.done, e.started = make(chan struct{}), now
		go r.refresh(host, e)
	}

	var impatient <-chan time.Time
	if e.usable(now) {
		impatient = time.After(e.started.Add(patience).Sub(now))
	}
	done := e.done
	r.mu.Unlock()
	select {
	case <-done:
	case <-impatient:
	case <-ctx.Done():
		r.mu.Lock()
		return nil, fmt.Errorf("lookup %s: %w", host, ctx.Err())
	}
	r.mu.Lock()
	return e.answer(now)
}

// Doubt makes the next Lookup of host ask again, since its addresses have stopped working.
func (r *Resolver) Doubt(host string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if e := r.names[strings.ToLower(host)]; e != nil && e.err == nil {
		e.due = time.Time{}
	}
}

// mayBeLiteral spares most names the error that netip.ParseAddr allocates.
func mayBeLiteral(host string) bool {
	return host != "" && (host[0] >= '0' && host[0] <= '9' || strings.Contains(host, ":"))
}

// entry finds or makes the entry for host, in place of the least recently used
// one if need be. It returns nil if every entry has a lookup under way.
func (r *Resolver) entry(host string) *entry {
	if e := r.names[host]; e != nil {
		return e
	}
	if len(r.names) >= maxNames {
		var oldest *entry
		var oldestName string
		for name, e := range r.names {
			if e.done == nil && (oldest == nil || e.used.Before(oldest.used)) {
				oldest, oldestName = e, name
			}
		}
		if oldest == nil {
			return nil
		}
		delete(r.names, oldestName)
	}
	e := &entry{}
	r.names[host] = e
	return e
}

// refresh serves every waiting caller, so it has no caller's context.
func (r *Resolver) refresh(host string, e *entry) {
	ctx, cancel := context.WithTimeout(context.Background(), lookupTimeout)
	defer cancel()
	found, err := r.lookup(ctx, host)
	if err == nil && len(found) == 0 {
		err = &net.DNSError{Err: "no such host", Name: host, IsNotFound: true}
	}

	now := time.Now()
	r.mu.Lock()
	defer r.mu.Unlock()
	e.err, e.due = err, now.Add(retryAfter)
	if err == nil {
		e.addrs = make([]netip.Addr, len(found))
		for i, addr := range found {
			e.addrs[i] = addr.Unmap()
		}
		e.answered, e.due = now, now.Add(FreshFor)
	}
	close(e.done)
	e.done = nil
}

// usable reports whether the last good answer may still be given out.
func (e *entry) usable(now time.Time) bool {
	keep := keepThroughOutage
	if dns, ok := errors.AsType[*net.DNSError](e.err); ok && dns.IsNotFound {
		keep = keepWhenGone
	}
	return e.addrs != nil && now.Sub(e.answered) < keep
}

func (e *entry) answer(now time.Time) ([]netip.Addr, error) {
	if e.usable(now) {
		return e.addrs, nil
	}
	return nil, e.err
}

func systemLookup(ctx context.Context, host string) ([]netip.Addr, error) {
	return net.DefaultResolver.LookupNetIP(ctx, "ip", rooted(host))
}

// rooted marks a Service's full name as absolute. It has fewer dots than a
// pod's ndots:5, so each lookup would otherwise try every search domain first.
func rooted(host string) string {
	if name := strings.TrimSuffix(host, "."); strings.Contains(name, ".svc.") {
		return name + "."
	}
	return host
}
