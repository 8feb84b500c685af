package rig

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/breakwater-dev/breakwater/internal/agentconfig"
)

// Agent is a running `breakwater-agent run`.
type Agent struct {
	*Process
	// Local is the localPort of the first dependency that the agent began with.
	Local Port
	Proxy Port
	Admin Admin
	// ConfigFile is the document that the agent watches.
	ConfigFile string

	t      testing.TB
	policy Policy
}

// Protect starts an agent with one dependency, at upstream and with a
// localPort. Each rule is a line of YAML, such as "retry: {maxAttempts: 2}".
func Protect(t testing.TB, upstream Port, rules ...string) *Agent {
	t.Helper()
	return Start(t, PolicyFor(t, upstream, rules...))
}

// PolicyFor returns the policy that [Protect] runs.
func PolicyFor(t testing.TB, upstream Port, rules ...string) Policy {
	t.Helper()
	return Policy{Dependencies: []Dependency{{Port: upstream, LocalPort: FreePort(t), Rules: rules}}}
}

// Start runs an agent until the test ends, under the race detector if the test
// is. The test fails on a data race, a panic, a bulkhead slot that outlives its
// callers, or an unclean exit.
func Start(t testing.TB, policy Policy) *Agent {
	t.Helper()
	if raceDetectorOn() {
		return StartWithRaceDetector(t, policy)
	}
	return StartAsShipped(t, policy)
}

// StartWithRaceDetector is [Start] with the race detector, however the test was built.
func StartWithRaceDetector(t testing.TB, policy Policy) *Agent {
	t.Helper()
	return start(t, raceAgentBinary, policy)
}

// StartAsShipped is [Start] without the race detector, whose shadow memory
// would drown what a test of memory use measures.
func StartAsShipped(t testing.TB, policy Policy) *Agent {
	t.Helper()
	return start(t, AgentBinary, policy)
}

// StartWith is [StartAsShipped] with a command that prepare has edited.
func StartWith(t testing.TB, policy Policy, prepare func(*exec.Cmd)) *Agent {
	t.Helper()
	return start(t, AgentBinary, policy, prepare)
}

func start(t testing.TB, build func() (string, error), policy Policy, edits ...func(*exec.Cmd)) *Agent {
	t.Helper()
	binary, err := build()
	Check(t, err)
	a := &Agent{
		Proxy:      FreePort(t),
		Admin:      Admin(FreePort(t)),
		ConfigFile: filepath.Join(t.TempDir(), "agent.json"),
		t:          t,
	}
	if len(policy.Dependencies) > 0 {
		a.Local = policy.Dependencies[0].LocalPort
	}
	a.write(policy)
	// The process must outlive t.Context, to be stopped in good order.
	cmd := exec.CommandContext(context.Background(), binary, append(RunArgs(a.Proxy, a.Admin), "--config", a.ConfigFile)...)
	cmd.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0")
	for _, edit := range edits {
		edit(cmd)
	}
	a.Process, err = StartServer(t.Context(), cmd, a.Admin.Ready)
	Check(t, err)
	t.Cleanup(a.stop)
	t.Cleanup(func() {
		if !t.Failed() && !a.Exited() {
			a.AwaitMetric("breakwater_bulkhead_in_use", 0)
			a.AwaitMetric("breakwater_bulkhead_queued", 0)
		}
	})
	return a
}

// RunArgs returns the arguments that run an agent on these loopback ports.
func RunArgs(proxy Port, admin Admin) []string {
	return []string{"run", "--proxy-listen", proxy.Addr(), "--admin-listen", Port(admin).Addr()}
}

func (a *Agent) stop() {
	if err := a.Stop(); err != nil {
		a.t.Errorf("the agent did not exit cleanly: %v", err)
	}
	log := a.Output()
	for _, alarm := range []string{"DATA RACE", "panic"} {
		if strings.Contains(log, alarm) {
			a.t.Errorf("the agent's log holds %q", alarm)
		}
	}
	if a.t.Failed() {
		a.t.Logf("the agent's log:\n%.8000s", log)
	}
}

// Policy returns a copy of the policy that the agent was last given.
func (a *Agent) Policy() Policy {
	policy := a.policy
	policy.Dependencies = append([]Dependency(nil), policy.Dependencies...)
	return policy
}

// SetRules replaces the first dependency's rules, as [Agent.Reload] does.
func (a *Agent) SetRules(rules ...string) {
	a.t.Helper()
	policy := a.Policy()
	policy.Dependencies[0].Rules = rules
	a.Reload(policy)
}

// Reload gives the agent another policy and waits until it runs it.
func (a *Agent) Reload(policy Policy) {
	a.t.Helper()
	revision := a.write(policy)
	Eventually(a.t, func() error {
		if state := a.State(); len(state.Policies) != 1 || state.Policies[0].Revision != revision || state.Error != "" {
			return fmt.Errorf("the agent does not run revision %s: %+v", revision, state)
		}
		return nil
	})
}

func (a *Agent) write(policy Policy) (revision string) {
	a.t.Helper()
	rendered, err := policy.Render(a.t.Context())
	Check(a.t, err)
	doc, err := agentconfig.Decode(bytes.NewReader(rendered))
	Check(a.t, err)
	if policy.Amend != nil {
		policy.Amend(&doc.Policies[0])
		rendered, err = doc.Encode()
		Check(a.t, err)
	}
	a.WriteConfig(rendered)
	a.policy = policy
	return doc.Policies[0].Revision
}

// WriteConfig replaces the agent's document with any bytes, and does not wait.
func (a *Agent) WriteConfig(content []byte) {
	a.t.Helper()
	ReplaceFile(a.t, a.ConfigFile, content)
}

// ReplaceFile writes a file so that no reader sees a part of it.
func ReplaceFile(t testing.TB, path string, content []byte) {
	t.Helper()
	Check(t, os.WriteFile(path+".new", content, 0o600))
	Check(t, os.Rename(path+".new", path))
}
