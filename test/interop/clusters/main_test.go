//go:build e2e && linux

package clusters

import (
	"net/netip"
	"os"
	"os/exec"
	"testing"

	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/test/podnet"
	"github.com/breakwater-dev/breakwater/test/rig"
)

func TestMain(m *testing.M) { podnet.Main(m) }

// addHost gives an address to the second namespace.
func addHost(t *testing.T, addr netip.Addr) {
	t.Helper()
	rig.Check(t, podnet.InWorld(func() error { return podnet.IP("address replace " + addr.String() + "/32 dev lo") }))
}

// capture starts the pod's one agent.
func capture(t *testing.T, policy rig.Policy) *rig.Agent {
	t.Helper()
	a := rig.StartWith(t, policy, func(cmd *exec.Cmd) { rig.Check(t, podnet.Capture(cmd.Path, cmd)) })
	rig.Equal(t, "capture", a.State().Capture.Status, agentconfig.CaptureActive)
	return a
}

// eachWay runs test with no agent, and then with one that runs a sample. The agent is nil at first.
func eachWay(t *testing.T, sample string, test func(*testing.T, *rig.Agent)) {
	manifest, err := os.ReadFile("../../../config/samples/" + sample)
	rig.Check(t, err)
	t.Run("direct", func(t *testing.T) { test(t, nil) })
	t.Run("agent", func(t *testing.T) { test(t, capture(t, rig.Policy{Manifest: string(manifest)})) })
}

const successes = `breakwater_calls_total{outcome="success"}`

// awaitCutOff waits until the agent reports that node, and no other.
func awaitCutOff(a *rig.Agent, node string) {
	a.AwaitDependency("only "+node+" cut off", func(d agentconfig.DependencyState) bool {
		for _, part := range d.Breakers {
			if part.Address != node {
				return false
			}
		}
		return len(d.Breakers) > 0 && d.Breaker != agentconfig.BreakerOpen
	})
}
