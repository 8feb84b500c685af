package dependency

import (
	"github.com/breakwater-dev/breakwater/internal/executor"
	"github.com/breakwater-dev/breakwater/internal/outcome"
)

// MaxHedgedBody is the largest request body that a hedge copies.
const MaxHedgedBody = 64 << 10

// Forker is an Exchange whose request can be under way twice. Its attempts end
// when their call's Race does.
type Forker interface {
	// Hedgeable is as in executor.Hedger.
	Hedgeable() bool
	// Fork returns an exchange of the same request that has no caller, and its
	// record. It returns nil unless the whole request is at hand. It is called on
	// another goroutine, while an attempt is under way.
	Fork() (Fork, *Call)
}

// Fork is the exchange of a hedge. Only Attempt and Settle are called.
type Fork interface {
	Exchange
	// Settle frees the fork. If it has won, the original takes over its answer.
	Settle(won bool)
}

// Hedgeable implements executor.Hedger. A call that is not enforced must not be
// touched, so it is judged by its request alone.
func (l *leg) Hedgeable() bool {
	forker, ok := l.call.exchange.(Forker)
	return ok && l == &l.call.primary && (!l.Enforced() || forker.Hedgeable())
}

// Rival implements executor.Hedger.
func (l *leg) Rival() executor.Rival {
	if l.call.informed.Load() {
		return nil
	}
	fork, c := l.call.exchange.(Forker).Fork()
	if fork == nil {
		return nil
	}
	c.Request, c.exchange, c.rival = l.call.Request, fork, true
	c.primary.call, c.primary.to, c.primary.route = c, l.to, l.route
	c.primary.pods = l.pods.forHedge()
	return &rival{leg: &c.primary, fork: fork, first: l}
}

// rival is a hedge: a leg with one attempt, on a fork of the exchange.
type rival struct {
	*leg
	fork  Fork
	first *leg
}

// Attempt implements executor.Rival.
func (r *rival) Attempt(call *executor.Call) outcome.Result {
	r.caller = call.Race() // the first attempt attends to the caller, and ends the race
	return r.leg.Attempt(call)
}

// Settle implements executor.Rival.
func (r *rival) Settle(won bool) {
	r.pods.settle(&r.first.pods, won)
	r.fork.Settle(won && r.call.injected == nil)
	if won {
		c := r.first.call
		c.Response, c.injected, c.answeredBy, r.first.struck = r.call.Response, r.call.injected, r.first, r.struck
	}
}
