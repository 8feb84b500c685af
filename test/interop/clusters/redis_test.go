//go:build e2e && linux

package clusters

import (
	"fmt"
	"net/netip"
	"os/exec"
	"strings"
	"testing"

	"github.com/breakwater-dev/breakwater/test/podnet"
	"github.com/breakwater-dev/breakwater/test/rig"
)

// redis runs the real client, which follows the cluster's redirections, and returns its output.
func redis(t *testing.T, via netip.AddrPort, args ...string) string {
	t.Helper()
	args = append([]string{"-c", "-h", via.Addr().String(), "-p", fmt.Sprint(via.Port())}, args...)
	out, err := exec.CommandContext(t.Context(), "redis-cli", args...).CombinedOutput()
	if err != nil {
		return fmt.Sprintf("%v: %s", err, out)
	}
	return strings.TrimSpace(string(out))
}

func awaitRedis(t *testing.T, via netip.AddrPort, want string, args ...string) {
	t.Helper()
	rig.Eventually(t, func() error {
		if got := redis(t, via, args...); !strings.Contains(got, want) {
			return fmt.Errorf("%v gives %q", args, got)
		}
		return nil
	})
}

func startRedisNode(t *testing.T, at netip.AddrPort, dir string) *rig.Process {
	t.Helper()
	cmd := exec.Command("redis-server", "--bind", at.Addr().String(), "--port", fmt.Sprint(at.Port()), "--dir", dir, //nolint:noctx // killed below
		"--protected-mode", "no", "--appendonly", "yes", "--cluster-enabled", "yes", "--cluster-require-full-coverage", "no",
		"--cluster-announce-ip", at.Addr().String())
	var process *rig.Process
	rig.Check(t, podnet.InWorld(func() (err error) {
		process, err = rig.StartServer(t.Context(), cmd, func() error { return nil })
		return err
	}))
	t.Cleanup(process.Kill)
	awaitRedis(t, at, "PONG", "PING")
	return process
}

func TestRedisClusterIsOneDependencyAndADeadNodeSparesTheOthers(t *testing.T) {
	for name, addresses := range map[string][]string{
		"three hosts": {"10.96.0.1:6379", "10.96.0.2:6379", "10.96.0.3:6379"},
		"three ports": {"10.96.0.4:6379", "10.96.0.4:6380", "10.96.0.4:6381"},
	} {
		t.Run(name, func(t *testing.T) {
			eachWay(t, "redis-cluster.yaml", func(t *testing.T, a *rig.Agent) { loseARedisNode(t, a, addresses) })
		})
	}
}

func loseARedisNode(t *testing.T, a *rig.Agent, addresses []string) {
	var (
		nodes    []netip.AddrPort
		last     *rig.Process
		lastsDir string
	)
	// Each key is in the slots of the node with its index.
	keys, slots := []string{"b", "c", "a"}, [][]string{{"0", "5460"}, {"5461", "10922"}, {"10923", "16383"}}
	for i, address := range addresses {
		node := netip.MustParseAddrPort(address)
		addHost(t, node.Addr())
		nodes, lastsDir = append(nodes, node), t.TempDir()
		last = startRedisNode(t, node, lastsDir)
		awaitRedis(t, node, "OK", "CLUSTER", "ADDSLOTSRANGE", slots[i][0], slots[i][1])
		awaitRedis(t, node, "OK", "CLUSTER", "MEET", nodes[0].Addr().String(), fmt.Sprint(nodes[0].Port()))
	}
	for _, node := range nodes {
		awaitRedis(t, node, "cluster_slots_ok:16384", "CLUSTER", "INFO")
		awaitRedis(t, node, "cluster_state:ok", "CLUSTER", "INFO")
	}
	for i, key := range keys {
		rig.Equal(t, "SET "+key, redis(t, nodes[0], "SET", key, "value of "+key), "OK")
		rig.Equal(t, "the keys of "+addresses[i], redis(t, nodes[i], "KEYS", "*"), key)
	}

	last.Kill()
	for range 30 {
		if got := redis(t, nodes[0], "GET", keys[2]); strings.Contains(got, "value of") {
			t.Fatalf("the dead node answered %q", got)
		}
		rig.Equal(t, "a key of the first node", redis(t, nodes[1], "GET", keys[0]), "value of "+keys[0])
		rig.Equal(t, "a key of the second node", redis(t, nodes[0], "GET", keys[1]), "value of "+keys[1])
	}
	if a != nil {
		awaitCutOff(a, addresses[2])
		a.AwaitMetricAtLeast(successes, 5*30) // a redirection is a second connection
		rig.Equal(t, "dependencies", len(a.State().Policies[0].Dependencies), 1)
	}

	startRedisNode(t, nodes[2], lastsDir)
	awaitRedis(t, nodes[0], "value of "+keys[2], "GET", keys[2])
}
