package breaker

import (
	"cmp"
	"maps"
	"strings"
	"time"

	"github.com/breakwater-dev/breakwater/internal/operation"
	"github.com/breakwater-dev/breakwater/internal/outcome"
)

// A call passes up to three adaptive breakers.
const (
	// byAddress judges whether connections can be made.
	byAddress = iota
	// byOperation judges the answers.
	byOperation
	// byDependency opens when many operations hang together. Each would otherwise hold
	// some of the app's threads until its own breaker opened, and some more for probes.
	byDependency
	levels
)

const (
	// maxBreakers bounds those of operations, and those of addresses. It leaves room
	// for a table's HTTP operations and gRPC methods, and for a policy's routes.
	maxBreakers = 4 * operation.MaxOperations
	// hangingOperations open a whole dependency.
	hangingOperations = 5
	// reviewEvery is how often breakers that are not closed are looked at, so that they
	// close when there is no traffic too.
	reviewEvery = time.Second
)

// group is the Adaptive strategy: it takes each call to its breakers.
type group struct {
	set        *Set
	addresses  index[string]
	operations index[*operation.Operation]
	dependency adaptive

	// unclosed holds the breakers that are not closed. review runs while there are any.
	unclosed map[*adaptive]struct{}
	review   *time.Timer
	// last is the latest transition, and reviewed the status at the last review.
	last     Status
	reviewed State
}

// index holds a bounded number of breakers.
type index[K comparable] struct {
	breakers map[K]*adaptive
	swept    time.Time
}

// ticket is a call's place in the order of one breaker's calls.
type ticket struct {
	breaker *adaptive // may be nil
	number  uint64
}

func newGroup(s *Set) *group {
	g := &group{set: s, unclosed: map[*adaptive]struct{}{}, last: s.forced}
	g.addresses.breakers, g.operations.breakers = map[string]*adaptive{}, map[*operation.Operation]*adaptive{}
	g.dependency = adaptive{group: g}
	return g
}

// add keeps b, if there is room or idle breakers make some, and else returns nil.
func (x *index[K]) add(now time.Time, key K, b *adaptive) *adaptive {
	if len(x.breakers) >= maxBreakers && now.Sub(x.swept) >= idleAfter/4 {
		x.swept = now
		maps.DeleteFunc(x.breakers, func(_ K, b *adaptive) bool { return b.current.State == Closed && b.idle(now) })
	}
	if len(x.breakers) >= maxBreakers {
		return nil
	}
	x.breakers[key] = b
	return b
}

func (g *group) breakersOf(now time.Time, call *Subject) (all [levels]*adaptive) {
	all[byAddress] = g.addresses.breakers[call.Address]
	if all[byAddress] == nil {
		address := strings.Clone(call.Address) // a part of the request would pin all of it
		all[byAddress] = g.addresses.add(now, address, &adaptive{group: g, address: address})
	}
	if call.Operation == nil {
		return all
	}
	all[byOperation] = g.operations.breakers[call.Operation]
	if all[byOperation] == nil {
		all[byOperation] = g.operations.add(now, call.Operation, &adaptive{group: g, operation: call.Operation})
	}
	all[byDependency] = &g.dependency
	return all
}

func (g *group) allow(now time.Time, p *Permit) *outcome.Error {
	all := g.breakersOf(now, &p.Subject)
	var lanes [levels]lane
	if op := all[byOperation]; op != nil && len(g.unclosed) > 0 {
		if op.current.State == Open && op.run.isNew(&p.Subject) {
			lanes[byOperation] = untried
		}
		if op.run.hangs == 0 {
			lanes[byDependency] = untried
		}
	}
	// A probe's turn is taken only once every breaker agrees.
	var err *outcome.Error
	for level, b := range all {
		if b == nil {
			continue
		}
		if wait := b.arrive(now, lanes[level]); wait > 0 && err == nil {
			err = rejection(b.current.Reason, wait)
		}
	}
	if err != nil {
		return err
	}
	for level, b := range all {
		if b != nil {
			p.probe = p.probe || b.restricts()
			p.tickets[level] = b.admit(now, lanes[level])
		}
	}
	return nil
}

func (g *group) record(now time.Time, p *Permit, report Report) {
	r := &report
	once := func(v verdict) verdict {
		if p.hung && v != success {
			return neutral // it has been counted
		}
		return v
	}
	// An attempt that the server refused was not sent, but did reach it.
	unconnected := r.Unsent && !r.Is(outcome.UpstreamReset)
	if address := p.tickets[byAddress]; address.breaker != nil {
		address.breaker.record(now, address.number, once(judgeDial(p, r, unconnected)), p, r)
	}
	op := p.tickets[byOperation]
	if op.breaker == nil {
		return
	}
	v := neutral
	if !unconnected {
		v = once(g.judge(p, r))
	}
	earlierHangs := op.breaker.run.hangs
	op.breaker.record(now, op.number, v, p, r)
	// The dependency hears of one hang for each operation, and of no quick failure.
	if v != success && (earlierHangs > 0 || op.breaker.run.hangs == 0) {
		v = neutral
	}
	g.dependency.record(now, p.tickets[byDependency].number, v, p, r)
}

// judgeDial says what a call shows of its address.
func judgeDial(p *Permit, r *Report, unconnected bool) verdict {
	switch {
	case !unconnected && (p.Operation != nil || r.Outcome != outcome.Failure):
		return success
	case gaveUp(r) && r.Silence < firstHang:
		return neutral
	case gaveUp(r), r.Outcome == outcome.Failure && r.Is(outcome.Timeout):
		return hang
	case r.Outcome == outcome.Failure:
		return failure
	}
	return neutral
}

// gaveUp reports whether the caller ended the call, by leaving or by its own deadline.
func gaveUp(r *Report) bool {
	return r.Is(outcome.Cancelled) || r.Is(outcome.Timeout) && r.Err.Limit == outcome.LimitCaller
}

// judge says what a call shows of its operation.
func (g *group) judge(p *Permit, r *Report) verdict {
	if r.Outcome == outcome.Success {
		return success
	}
	usual := cmp.Or(p.tickets[byOperation].breaker.usual, g.dependency.usual)
	overdue := !p.Lasting && r.Silence >= hangsAfter(usual)
	// An error that takes so long is mostly the timeout of a later hop.
	lateError := !p.Lasting && !r.Is(outcome.UpstreamReset) && usual > 0 && r.Silence >= max(outlier*usual, longHang)
	switch {
	case gaveUp(r) && (overdue || g.set.slow(r)):
		return hang
	case gaveUp(r), r.Outcome == outcome.Neutral:
		return neutral
	case r.Is(outcome.Timeout), lateError:
		return hang
	}
	return failure
}

// timedOut counts a hang at once: after the call's retries it would be too late.
func (g *group) timedOut(now time.Time, p *Permit, r Report) {
	g.record(now, p, r)
	p.hung = true
	for level, t := range p.tickets {
		if t.breaker != nil {
			p.tickets[level] = t.breaker.nextTicket()
		}
	}
}

func (*group) restricts(p *Permit) bool {
	for _, t := range p.tickets {
		if t.breaker != nil && t.breaker.restricts() {
			return true
		}
	}
	return false
}

func (g *group) unreachable(address string) bool {
	b := g.addresses.breakers[address]
	return b != nil && b.current.Unreachable
}

func (g *group) reachable(now time.Time, address string) {
	for b := range g.unclosed {
		if b.current.Unreachable && (address == "" || address == b.address) {
			b.run = run{}
			b.halfOpen(now, reachableAgain, 0)
		}
	}
}

func (*group) reconfigure() {}

// moved follows each transition of a breaker.
func (g *group) moved(b *adaptive) {
	g.last = b.status()
	g.set.moved(g.last)
	if b.current.State == Closed {
		delete(g.unclosed, b)
		return
	}
	g.unclosed[b] = struct{}{}
	if g.review == nil {
		g.review = time.AfterFunc(reviewEvery, g.set.locked(g.reviewBreakers))
	}
}

func (g *group) reviewBreakers() {
	now := time.Now()
	for b := range g.unclosed {
		b.review(now)
	}
	if state := g.status(now).State; state != g.reviewed {
		g.reviewed = state
		g.set.notify(g.set.listener.Changed)
	}
	if len(g.unclosed) == 0 {
		g.review = nil
	} else {
		g.review.Reset(reviewEvery)
	}
}

func (g *group) status(now time.Time) Status {
	var worst *adaptive
	for b := range g.unclosed {
		if worst == nil || b.current.State > worst.current.State || b.current.State == worst.current.State && b.current.Since.Before(worst.current.Since) {
			worst = b
		}
	}
	if worst == nil {
		return g.last.AsWhole()
	}
	status := worst.status().AsWhole()
	if g.dependency.current.State != Open && !g.addresses.allFail(now) && !g.operations.allFail(now) {
		status.State = HalfOpen
	}
	return status
}

// allFail reports whether some breaker is open, and no other has seen a success since
// it began to fail, or shortly before.
func (x *index[K]) allFail(now time.Time) bool {
	const shortly = 10 * time.Second
	var failingSince, workedAt time.Time
	for _, b := range x.breakers {
		if b.current.State == Open && b.run.began.After(failingSince) {
			failingSince = b.run.began
		}
		if b.current.State != Open && b.run.failures == 0 && b.lastSuccess.After(workedAt) {
			workedAt = b.lastSuccess
		}
	}
	return !failingSince.IsZero() && workedAt.Before(failingSince) && now.Sub(workedAt) > shortly
}

func (g *group) tripped() (all []Status) {
	for b := range g.unclosed {
		if status := b.status(); status.Key != (Key{}) {
			all = append(all, status)
		}
	}
	return all
}

func (g *group) nextAdmission(now time.Time, op *operation.Operation, address string) (state State, wait time.Duration) {
	for _, b := range []*adaptive{g.addresses.breakers[address], g.operations.breakers[op], &g.dependency} {
		if b != nil {
			state, wait = max(state, b.current.State), max(wait, b.wait(now, tried))
		}
	}
	return state, wait
}

func (g *group) stop(reason string) {
	for b := range g.unclosed {
		b.close(time.Now(), reason)
	}
}
