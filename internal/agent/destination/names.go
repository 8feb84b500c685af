package destination

import (
	"cmp"
	"context"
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

func keyOf(target agentconfig.Target) nameKey { return nameKey{target.Host, target.Resolve} }

// answer is what a name recently resolved to.
type answer struct {
	addrs  []netip.Addr // sorted
	failed bool         // the last lookup gave nothing
}

// names follows the DNS answers for targets with Resolve set. Each name has a
// goroutine, so that a slow one does not hold up the others.
type names struct {
	resolver *resolve.Resolver
	changed  func() // called with no lock held
	running  sync.WaitGroup

	mu       sync.Mutex          // guards followed and the answers in it
	followed map[nameKey]*follow // nil once stopped
}

type follow struct {
	cancel   context.CancelFunc
	answered chan struct{} // closed once the first answer is in effect
	answer   answer
}

func newNames(resolver *resolve.Resolver, changed func()) *names {
	return &names{resolver: resolver, changed: changed, followed: map[nameKey]*follow{}}
}

// follow replaces the followed names. Those that stay keep their answers.
func (n *names) follow(targets []agentconfig.Target) {
	wanted := map[nameKey]bool{}
	for _, target := range targets {
		if target.Resolve != "" && !target.Wildcard() {
			wanted[keyOf(target)] = true
		}
	}

	n.mu.Lock()
	defer n.mu.Unlock()
	if n.followed == nil {
		return
	}
	for key, f := range n.followed {
		if !wanted[key] {
			f.cancel()
			delete(n.followed, key)
		}
	}
	for key := range wanted {
		if n.followed[key] == nil {
			ctx, cancel := context.WithCancel(context.Background())
			f := &follow{cancel: cancel, answered: make(chan struct{})}
			n.followed[key] = f
			n.running.Go(func() { n.poll(ctx, key, f) })
		}
	}
}

func (n *names) poll(ctx context.Context, key nameKey, f *follow) {
	remember := rememberShared
	if key.resolve == agentconfig.ResolveOwn {
		remember = rememberOwn
	}
	seen := sightings{}
	announce := sync.OnceFunc(func() { close(f.answered) })
	defer announce()
	for {
		addrs, err := n.resolver.Lookup(ctx, key.host)
		if ctx.Err() != nil {
			return
		}
		next := answer{addrs: seen.update(addrs, time.Now(), remember), failed: err != nil}
		n.mu.Lock()
		previous := f.answer
		f.answer = next
		n.mu.Unlock()
		if next.failed != previous.failed || !slices.Equal(next.addrs, previous.addrs) {
			n.changed()
		}
		announce()

		pause := resolve.FreshFor
		if err != nil {
			pause /= 2
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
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
		f.cancel()
	}
	n.followed = nil
	n.mu.Unlock()
	n.running.Wait()
}
