// Package agent_test holds the agent to its documented behaviour. Every test
// renders a policy, starts a real agent process and calls it over real sockets.
package agent_test

import (
	"flag"
	"os"
	"testing"
	"time"

	"github.com/breakwater-dev/breakwater/test/rig"
)

// Rules that keep one mechanism out of the test of another.
const (
	noRetry     = "retry: {maxAttempts: 1}"
	quickRetry  = "retry: {initialDelay: 1ms}"
	noBreaker   = "circuitBreaker: {disabled: true}"
	classic     = "circuitBreaker: {strategy: Classic}"
	hairTrigger = "circuitBreaker: {consecutiveFailures: 1, openDuration: 10m}"
	oneAtATime  = "bulkhead: {maxConcurrent: 1}"
	asTCP       = "protocol: TCP"
)

// Metrics that many tests read.
const (
	successes   = `breakwater_calls_total{outcome="success"}`
	failures    = `breakwater_calls_total{outcome="failure"}`
	neutrals    = `breakwater_calls_total{outcome="neutral"}`
	rejected    = `breakwater_calls_total{outcome="rejected"}`
	retries     = "breakwater_retries_total"
	slotsInUse  = "breakwater_bulkhead_in_use"
	queued      = "breakwater_bulkhead_queued"
	transitions = "breakwater_breaker_transitions_total"
)

// The headers that the agent adds to a response.
const (
	attempts     = "Breakwater-Attempts"
	retrySkipped = "Breakwater-Retry-Skipped"
	degraded     = "Breakwater-Degraded"
)

const (
	ms = time.Millisecond
	// soon is the ceiling for what must not wait for a built-in timeout. The
	// shortest of those that a test could meet by mistake is 10 s.
	soon = 8 * time.Second
)

func TestMain(m *testing.M) {
	// These tests mostly wait, so far more can run at once than there are
	// cores. A -parallel on the command line is parsed later, and wins.
	if err := flag.Set("test.parallel", "16"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// asShipped is rig.Protect for tests of memory use.
func asShipped(t *testing.T, upstream rig.Port, rules ...string) *rig.Agent {
	t.Helper()
	return rig.StartAsShipped(t, rig.PolicyFor(t, upstream, rules...))
}

// eachProtocolAndWay runs test for each protocol, direct and through an agent.
func eachProtocolAndWay(t *testing.T, test func(*testing.T, rig.Protocol, rig.Way)) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		rig.EachWay(t, func(t *testing.T, way rig.Way) { test(t, protocol, way) })
	})
}
