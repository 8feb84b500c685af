// Package fleet makes one breaker of those that a policy's pods have for a
// dependency. It counts their ballots, opens all of them on a quorum, and hands
// out turns to probe. It knows no transport.
package fleet

import (
	"container/list"
	"fmt"
	"sync"
	"time"

	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/rule"
)

const (
	// minQuorum keeps one pod's trouble its own, however small the fleet.
	minQuorum = 2
	// maxProbers get a turn at first. If none of them has made a call after
	// probePatience, twice as many others do, and so on.
	maxProbers    = 2
	probePatience = 500 * time.Millisecond
	// minClosed bounds how often a flapping fleet sends orders to all.
	minClosed = time.Second
)

// Rules say when a fleet opens, and for how long.
type Rules struct {
	QuorumPercent int
	// Breaker gives the pause before probes, and between those that fail.
	Breaker rule.Breaker
}

// Census counts a policy's pods, connected or not. Without it, the first few to
// reach a new leader would pass for the whole fleet.
type Census struct{ Pods, Nodes int }

// Fleet coordinates members of type M. Its methods need the lock given to New
// to be held. Casting a ballot takes constant time, unless it opens or closes
// the fleet.
type Fleet[M comparable] struct {
	lock    sync.Locker
	ordered func(M)
	rules   Rules
	census  Census

	members map[M]*member[M]
	// queue holds the members that have no turn, longest without one first.
	queue list.List
	// votes counts the members that have tripped, and nodes the same by node.
	votes   int
	nodes   map[string]int
	probing int

	// order is everybody's, but for its Turn. serial numbers episodes and turns.
	order  agentconfig.FleetOrder
	serial uint64
	// rounds counts those whose probes have failed in this episode.
	rounds int
	// batch is how many turns were last handed out, at handedOut. It is zero
	// between rounds.
	batch     int
	handedOut time.Time
	// timer is set while the fleet is open, or has only just closed.
	timer *time.Timer
}

type member[M comparable] struct {
	id   M
	node string
	turn uint64
	// place is nil while the member holds a turn.
	place          *list.Element
	votes, probing bool
}

// New returns a closed fleet. ordered is called, with the lock held, for each
// member whose Order has changed.
func New[M comparable](lock sync.Locker, ordered func(M)) *Fleet[M] {
	return &Fleet[M]{
		lock: lock, ordered: ordered, members: map[M]*member[M]{}, nodes: map[string]int{},
		serial: uint64(time.Now().UnixMilli()), // above those of any fleet that this one replaces
	}
}

// Configure changes the rules. An open fleet stays open.
func (f *Fleet[M]) Configure(rules Rules) {
	last := f.rules.Breaker.OpenFor(f.rounds)
	f.rules = rules
	if f.open() && f.batch == 0 && rules.Breaker.OpenFor(f.rounds) != last {
		f.pause()
	}
	f.tally()
}

// Count says how large the fleet is. Until then it does not open.
func (f *Fleet[M]) Count(census Census) {
	f.census = census
	f.tally()
}

// Join adds a member, unless it is one. It is to follow its Order from the start.
func (f *Fleet[M]) Join(id M, node string) {
	if f.members[id] == nil {
		m := &member[M]{id: id, node: node}
		f.members[id], m.place = m, f.queue.PushBack(m)
	}
}

// Order returns what a member is to follow.
func (f *Fleet[M]) Order(id M) agentconfig.FleetOrder {
	order := f.order
	if m := f.members[id]; m != nil {
		order.Turn = m.turn
	}
	return order
}

// Cast records a member's latest ballot.
func (f *Fleet[M]) Cast(id M, ballot agentconfig.Ballot) {
	m := f.members[id]
	if m == nil {
		return
	}
	// A ballot from another episode crossed the order that ended or began this one.
	current := ballot.Episode == f.order.Episode
	f.mark(m, current && !f.open() && ballot.Tripped, current && f.open() && ballot.Probing)
	switch {
	case !f.open():
		f.tally()
	case !current:
	case ballot.Recovered:
		f.announce(agentconfig.FleetOrder{Recovered: true})
		f.after(minClosed, f.tally)
	case m.place == nil && ballot.Turn == m.turn && ballot.Open:
		m.place = f.queue.PushBack(m)
		if f.batch > 0 {
			f.rounds++
			f.pause()
		}
	}
}

// Leave forgets a member. The evidence ends with the last one.
func (f *Fleet[M]) Leave(id M) {
	m := f.members[id]
	if m == nil {
		return
	}
	f.mark(m, false, false)
	if m.place != nil {
		f.queue.Remove(m.place)
	}
	delete(f.members, id)
	if len(f.members) == 0 {
		f.Stop()
		f.order = agentconfig.FleetOrder{}
	}
}

// Stop ends the fleet's timer.
func (f *Fleet[M]) Stop() {
	if f.timer != nil {
		f.timer.Stop()
		f.timer = nil
	}
}

func (f *Fleet[M]) open() bool { return f.order.Episode != 0 }

// mark keeps the sums in step with a member.
func (f *Fleet[M]) mark(m *member[M], votes, probing bool) {
	change := func(before, after bool) int {
		switch {
		case before == after:
			return 0
		case after:
			return 1
		}
		return -1
	}
	f.probing += change(m.probing, probing)
	f.votes += change(m.votes, votes)
	f.nodes[m.node] += change(m.votes, votes)
	if f.nodes[m.node] == 0 {
		delete(f.nodes, m.node)
	}
	m.votes, m.probing = votes, probing
}

// tally opens the fleet if it has a quorum. Pods that all share a node, when
// there are others, speak of that node and not of the dependency.
func (f *Fleet[M]) tally() {
	pods := max(f.census.Pods, len(f.members))
	quorum := f.votes >= minQuorum && f.votes*100 >= pods*f.rules.QuorumPercent && len(f.nodes) >= min(f.census.Nodes, minQuorum)
	if !quorum || f.timer != nil || f.census.Pods == 0 {
		return
	}
	f.serial++
	f.announce(agentconfig.FleetOrder{Episode: f.serial, Reason: fmt.Sprintf("%d of %d pods saw the dependency fail", f.votes, pods)})
	f.pause()
}

// announce begins or ends an episode.
func (f *Fleet[M]) announce(order agentconfig.FleetOrder) {
	f.order, f.rounds, f.batch = order, 0, 0
	for _, m := range f.members {
		if m.place == nil {
			m.place = f.queue.PushBack(m)
		}
		// The others probe first, since it is their word that could differ.
		if m.votes {
			f.queue.MoveToBack(m.place)
		}
		m.turn = 0
		f.mark(m, false, false)
		f.ordered(m.id)
	}
}

// pause waits for the next round of probes.
func (f *Fleet[M]) pause() {
	f.batch = 0
	f.after(f.rules.Breaker.OpenFor(f.rounds), f.handOut)
}

// handOut gives turns until a probe has a verdict. A turn is never taken back,
// so a pod with little traffic gets to finish its probes.
func (f *Fleet[M]) handOut() {
	f.after(probePatience, f.handOut)
	// Probes that never end, such as quiet streams, are written off.
	if f.batch > 0 && f.probing > 0 && time.Since(f.handedOut) < f.rules.Breaker.OpenDuration {
		return
	}
	f.batch = min(max(2*f.batch, min(maxProbers, (len(f.members)+1)/2)), len(f.members))
	f.handedOut = time.Now()
	for range min(f.batch, f.queue.Len()) {
		m := f.queue.Remove(f.queue.Front()).(*member[M])
		f.serial++
		m.place, m.turn = nil, f.serial
		f.ordered(m.id)
	}
}

// after replaces the timer.
func (f *Fleet[M]) after(wait time.Duration, do func()) {
	f.Stop()
	var timer *time.Timer
	timer = time.AfterFunc(wait, func() {
		f.lock.Lock()
		defer f.lock.Unlock()
		if f.timer == timer {
			f.timer = nil
			do()
		}
	})
	f.timer = timer
}
