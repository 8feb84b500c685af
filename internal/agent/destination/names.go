package destination

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/breakwater-dev/breakwater/internal/agent/resolve"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
)

const (
	// An address stays leased after DNS last gave it, because apps cache answers
	// and large sites rotate them. A pod's address may soon be another pod's.
	rememberOwn    = 30 * time.Second
	rememberShared = 5 * time.Minute

	maxAddressesPerName = 1024
)

// nameKey identifies a followed name. Targets that differ only in port share one.
type nameKey struct {
	host    string
	resolve agentconfig.Resolve
}

func keyOf(target *agentconfig.Target) nameKey { return nameKey{target.Host, target.Resolve} }

// answer is what a name recently resolved to.
type answer struct {
	addrs  []netip.Addr // sorted
	failed bool         // the last lookup gave nothing
}

// names follows the DNS answers for targets with Resolve set. Each name has a goroutine,
// so that a slow one does not hold up the others. Dormant names share one: see sweep.
type names struct {
	resolver *resolve.Resolver
	changed  func() // called with no lock held
	running  sync.WaitGroup

	mu       sync.Mutex          // guards the rest, and all that is in followed
	followed map[nameKey]*follow // nil once stopped
	// endSweep ends the goroutine that looks up the dormant names.
	endSweep context.CancelFunc
	swept    time.Time // when its last batch ended
}

type follow struct {
	key nameKey
	// cancel ends the name's own goroutine. It is nil while the name is dormant.
	cancel   context.CancelFunc
	answered chan struct{} // closed once the first answer is in effect
	lookedUp time.Time     // zero until the first lookup has ended
	seen     sightings
	answer   answer
}

func newNames(resolver *resolve.Resolver, changed func()) *names {
	return &names{resolver: resolver, changed: changed, followed: map[nameKey]*follow{}, endSweep: func() {}}
}

func keysOf(targets []*agentconfig.Target) map[nameKey]bool {
	keys := map[nameKey]bool{}
	for _, target := range targets {
		if target.Resolve != "" && !target.Wildcard() {
			keys[keyOf(target)] = true
		}
	}
	return keys
}

// follow replaces the followed names. Those that stay keep their answers.
func (n *names) follow(targets, dormant []*agentconfig.Target) {
	active, wanted := keysOf(targets), keysOf(dormant)
	maps.Copy(wanted, active)

	n.mu.Lock()
	defer n.mu.Unlock()
	if n.followed == nil {
		return
	}
	for key, f := range n.followed {
		if !active[key] && f.cancel != nil {
			f.cancel()
			f.cancel = nil
		}
		if !wanted[key] {
			f.announce()
			delete(n.followed, key)
		}
	}
	var swept []*follow
	for key := range wanted {
		f := n.followed[key]
		if f == nil {
			f = &follow{key: key, answered: make(chan struct{}), seen: sightings{}}
			n.followed[key] = f
		}
		switch {
		case !active[key]:
			swept = append(swept, f)
		case f.cancel == nil:
			ctx, cancel := context.WithCancel(context.Background())
			f.cancel = cancel
			n.running.Go(func() { n.poll(ctx, f) })
		}
	}
	n.startSweep(swept)
}

// announce needs the mutex of the names to be held.
func (f *follow) announce() {
	select {
	case <-f.answered:
	default:
		close(f.answered)
	}
}

func (n *names) poll(ctx context.Context, f *follow) {
	for {
		pause := resolve.FreshFor
		if n.refresh(ctx, f) {
			pause /= 2
		}
		if !sleep(ctx, pause) {
			return
		}
	}
}

// refresh looks names up together and puts their answers into effect. It reports whether any failed.
func (n *names) refresh(ctx context.Context, follows ...*follow) (failed bool) {
	addrs, errs := make([][]netip.Addr, len(follows)), make([]error, len(follows))
	var lookups sync.WaitGroup
	for i, f := range follows {
		lookups.Go(func() { addrs[i], errs[i] = n.resolver.Lookup(ctx, f.key.host) })
	}
	lookups.Wait()
	if errors.Is(ctx.Err(), context.Canceled) {
		return false
	}

	changed := false
	n.mu.Lock()
	for i, f := range follows {
		changed = f.record(addrs[i], errs[i]) || changed
	}
	n.mu.Unlock()
	if changed {
		n.changed()
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, f := range follows {
		f.announce()
	}
	return errors.Join(errs...) != nil
}

// record reports whether a lookup has changed the answer.
func (f *follow) record(addrs []netip.Addr, err error) (changed bool) {
	remember := rememberShared
	if f.key.resolve == agentconfig.ResolveOwn {
		remember = rememberOwn
	}
	previous := f.answer
	f.lookedUp = time.Now()
	f.answer = answer{addrs: f.seen.update(addrs, f.lookedUp, remember), failed: err != nil}
	return f.answer.failed != previous.failed || !slices.Equal(f.answer.addrs, previous.addrs)
}

// sleep reports false if ctx has ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}

// sightings records when DNS last gave each address of one name.
type sightings map[netip.Addr]time.Time

// update adds an answer, forgets what is too old or too much, and returns the rest.
func (s sightings) update(addrs []netip.Addr, now time.Time, remember time.Duration) []netip.Addr {
	for _, addr := range addrs {
		s[addr] = now
	}
	maps.DeleteFunc(s, func(_ netip.Addr, at time.Time) bool { return now.Sub(at) >= remember })
	if len(s) > maxAddressesPerName {
		newestFirst := slices.SortedFunc(maps.Keys(s), func(a, b netip.Addr) int {
			return cmp.Or(s[b].Compare(s[a]), a.Compare(b))
		})
		for _, addr := range newestFirst[maxAddressesPerName:] {
			delete(s, addr)
		}
	}
	return slices.SortedFunc(maps.Keys(s), netip.Addr.Compare)
}

func (n *names) answers() map[nameKey]answer {
	n.mu.Lock()
	defer n.mu.Unlock()
	answers := make(map[nameKey]answer, len(n.followed))
	for key, f := range n.followed {
		answers[key] = f.answer
	}
	return answers
}

// awaitFirstAnswers waits until each name has been looked up once, or for limit.
func (n *names) awaitFirstAnswers(ctx context.Context, limit time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	n.mu.Lock()
	follows := slices.Collect(maps.Values(n.followed))
	n.mu.Unlock()
	for _, f := range follows {
		select {
		case <-f.answered:
		case <-ctx.Done():
		}
	}
}

// stop ends every goroutine for good. The last answers are forgotten.
func (n *names) stop() {
	n.mu.Lock()
	for _, f := range n.followed {
		if f.cancel != nil {
			f.cancel()
		}
	}
	n.endSweep()
	n.followed = nil
	n.mu.Unlock()
	n.running.Wait()
}
