package main

import (
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/breakwater-dev/breakwater/test/rig"
)

// record is all that happened in a play.
type record struct {
	period period
	calls  calls
	// arrivals holds when anything reached a dependency, in order.
	arrivals []time.Duration
}

// target is what the agent must do. The baseline is no agent, unless the trial names another.
type target struct {
	text string
	met  func(agent, baseline record) bool
}

// warmUp and measured return the calls that count, before the fault and from it on.
func (r record) warmUp() calls {
	return r.calls.where(func(c *call) bool { return !c.flow.background && c.due < 0 })
}

func (r record) measured() calls {
	return r.calls.where(func(c *call) bool { return !c.flow.background && c.due >= 0 })
}

func (r record) lost() float64 { return r.measured().lost() }

func (r record) attemptsPerCall() float64 {
	measured, attempts := r.measured(), 0
	for _, c := range measured {
		attempts += c.attempts
	}
	return float64(attempts) / float64(len(measured))
}

// servedPerSecond counts the successes that took at most deadline.
func (r record) servedPerSecond(deadline time.Duration) float64 {
	inTime := r.measured().where(func(c *call) bool { return c.served() && c.took <= deadline })
	return float64(len(inTime)) / r.period.length.Seconds()
}

func (c *call) served() bool { return c.status == http.StatusOK }

func (all calls) where(keep func(*call) bool) calls {
	return slices.DeleteFunc(slices.Clone(all), func(c *call) bool { return !keep(c) })
}

// lost returns the percentage of calls that did not succeed.
func (all calls) lost() float64 {
	return 100 * float64(len(all.where(func(c *call) bool { return !c.served() }))) / float64(len(all))
}

// p99 returns the time that a hundredth of the calls exceed, or zero if there are none.
func (all calls) p99(took func(*call) time.Duration) time.Duration {
	if len(all) == 0 {
		return 0
	}
	times := make([]time.Duration, len(all))
	for i, c := range all {
		times[i] = took(c)
	}
	return rig.Percentile(times, 99).Round(100 * time.Microsecond)
}

func untilEnd(c *call) time.Duration { return c.took }

// untilSuccess keeps a quick failure from passing for a quick answer.
func untilSuccess(c *call) time.Duration {
	if !c.served() {
		return patientTimeout
	}
	return c.took
}

func callsLost(r record) string { return fmt.Sprintf("%.2f%% lost", r.lost()) }

func attemptsPerCall(r record) string {
	return fmt.Sprintf("%.2f attempts a call", r.attemptsPerCall())
}

func losesUnder(percent float64) target {
	return target{fmt.Sprintf("under %v%%", percent), func(agent, _ record) bool { return agent.lost() < percent }}
}

// losesShare wants at most that share of no agent's loss.
func losesShare(text string, share float64) target {
	return target{text, func(agent, direct record) bool { return agent.lost() <= share*direct.lost() }}
}

// losesPointsMore wants at most so many percentage points over no agent's loss.
func losesPointsMore(text string, points float64) target {
	return target{text, func(agent, direct record) bool { return agent.lost() <= direct.lost()+points }}
}

func attemptsAtMost(perCall float64) target {
	return target{fmt.Sprint("at most ", perCall), func(agent, _ record) bool { return agent.attemptsPerCall() <= perCall }}
}
