package rig

import "testing"

// Mode says what stands between a caller and its upstream.
type Mode string

// No agent, and an agent in each of a policy's modes.
const (
	Direct  Mode = "direct"
	Enforce Mode = "Enforce"
	Observe Mode = "Observe"
)

// EachMode runs test three times in parallel: with no agent, under Enforce and under
// Observe. What the test wants of all three shows that the agent is no worse than none.
func EachMode(t *testing.T, test func(*testing.T, Mode)) {
	for _, mode := range []Mode{Direct, Enforce, Observe} {
		t.Run(string(mode), func(t *testing.T) {
			t.Parallel()
			test(t, mode)
		})
	}
}

// Apply returns the policy in this mode, which must not be [Direct].
func (m Mode) Apply(policy Policy) Policy {
	policy.Spec = append([]string{"mode: " + string(m)}, policy.Spec...)
	return policy
}

// Reach returns the port at which callers reach an upstream, and the agent on the way,
// which has the rules given as in [Protect]. The agent is nil for [Direct].
func (m Mode) Reach(t testing.TB, upstream Port, rules ...string) (Port, *Agent) {
	t.Helper()
	if m == Direct {
		return upstream, nil
	}
	a := Start(t, m.Apply(PolicyFor(t, upstream, rules...)))
	return a.Local, a
}

// Way is [Mode.Reach] for a test that only needs the port.
type Way func(upstream Port, rules ...string) Port

// EachWay is [EachMode] for a test that does not look at the agent.
func EachWay(t *testing.T, test func(*testing.T, Way)) {
	EachMode(t, func(t *testing.T, mode Mode) {
		test(t, func(upstream Port, rules ...string) Port {
			port, _ := mode.Reach(t, upstream, rules...)
			return port
		})
	})
}
