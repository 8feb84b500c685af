package rig

import "testing"

// Way returns the port at which callers reach an upstream. An agent on the way has the
// rules given, as in [Protect].
type Way func(upstream Port, rules ...string) Port

// EachWay runs test twice in parallel: with no agent, and with one. What the test wants
// of both shows that the agent is no worse than none.
func EachWay(t *testing.T, test func(*testing.T, Way)) {
	t.Run("direct", func(t *testing.T) {
		t.Parallel()
		test(t, func(upstream Port, _ ...string) Port { return upstream })
	})
	t.Run("agent", func(t *testing.T) {
		t.Parallel()
		test(t, func(upstream Port, rules ...string) Port { return Protect(t, upstream, rules...).Local })
	})
}
