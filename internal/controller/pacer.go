package controller

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
)

const (
	// Status is written at most once in policySpacing for each policy, and once
	// in overallSpacing for all of them.
	policySpacing  = time.Second
	overallSpacing = time.Second / 20

	// rolloutPatience spares the write of a rollout that is about to end.
	rolloutPatience = 300 * time.Millisecond
	// leaderPatience is how long a new leader waits for agents to come back.
	leaderPatience = time.Minute
	// writePause keeps the workers free for streams after an edit that concerns many policies.
	writePause = time.Second
)

// pacer decides when a changed status may be written.
type pacer struct {
	mu sync.Mutex
	// began is when this replica became the leader.
	began time.Time
	// free is the first turn that is not booked.
	free time.Time
	// resumes is when the last pause ends.
	resumes time.Time
}

// pace is what the pacer needs to know of one object.
type pace struct {
	// written is the last status write, and turn the time booked for the next.
	written, turn time.Time
}

// delay returns zero if a policy's write may happen now, and else when to ask again.
func (p *pacer) delay(m *memory, previous, next *v1alpha1.ResiliencePolicyStatus, now time.Time) time.Duration {
	var wait time.Duration
	// A policy that has stalled is news whoever is missing.
	newlyStalled := meta.IsStatusConditionTrue(next.Conditions, v1alpha1.ConditionStalled) && previous.ObservedGeneration != next.ObservedGeneration
	if !m.caughtUp && !newlyStalled {
		wait = p.patienceLeft(now)
	}
	if meta.IsStatusConditionTrue(next.Conditions, v1alpha1.ConditionReconciling) {
		wait = max(wait, m.published.Add(rolloutPatience).Sub(now))
	}
	if wait > 0 {
		return max(wait, m.written.Add(policySpacing).Sub(now))
	}
	return p.book(&m.pace, now)
}

// book returns zero if it is the object's turn, and else how long until it is.
func (p *pacer) book(m *pace, now time.Time) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	until := m.written.Add(policySpacing)
	if until.After(now) {
		return until.Sub(now)
	}

	// Booking a turn, unlike retrying for one, serves policies in order.
	if m.turn.IsZero() {
		m.turn = now
		if p.free.After(now) {
			m.turn = p.free
		}
		p.free = m.turn.Add(overallSpacing)
	}
	if m.turn.After(now) {
		return m.turn.Sub(now)
	}
	m.turn = time.Time{}
	return 0
}

// begin starts a new leader's patience.
func (p *pacer) begin(now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.began = now
}

// patienceLeft returns how much longer a new leader waits for agents to come back, or zero.
func (p *pacer) patienceLeft(now time.Time) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	return max(0, p.began.Add(leaderPatience).Sub(now))
}

// pause holds back all writes for writePause. Pauses are at least as far apart, so that a
// run of edits cannot stop writes for good.
func (p *pacer) pause(now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if now.Sub(p.resumes) >= writePause {
		p.resumes = now.Add(writePause)
	}
}

// pauseLeft returns how much longer writes are held back, or zero.
func (p *pacer) pauseLeft(now time.Time) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	return max(0, p.resumes.Sub(now))
}

// countAgents notes when the agents that the last leader had are back. Until
// then their absence is no news.
func (m *memory) countAgents(previous, next *v1alpha1.ResiliencePolicyStatus) {
	m.caughtUp = m.caughtUp || previous.Pods == nil || next.Pods.Connected >= min(previous.Pods.Connected, next.Pods.Injected)
}
