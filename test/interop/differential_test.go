//go:build linux

package interop

import (
	"encoding/json"
	"flag"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/breakwater-dev/breakwater/test/rig"
)

var (
	episodeSeed  = flag.Uint64("seed", 1, "the seed of the differential test")
	episodeCount = flag.Int("episodes", len(episodes), "how many episodes the differential test plays")
	firstEpisode = flag.Int("first-episode", 0, "the number of the first of them")
)

// podVariable tells this test binary that it is a pod. It holds the path of the
// records to write, which is named for the way and lies beside the agent.
const podVariable = "DIFFERENTIAL_POD"

// callWay is how a pod's clients reach the origin.
type callWay struct {
	name     string
	mode     string // the policy's, or empty for no agent
	captured bool   // or else they call a localPort
}

var callWays = []callWay{
	{name: "direct"},
	{"Enforce-localPort", "Enforce", false},
	{"Observe-localPort", "Observe", false},
	{"Enforce-captured", "Enforce", true},
	{"Observe-captured", "Observe", true},
}

// Real clients call an origin while a seeded series of episodes happens to it. The same
// series is played once for each way, each in a pod of its own with its own origin and DNS.
func TestDifferentialNoCallThatSucceedsDirectFailsThroughTheAgent(t *testing.T) {
	if path := os.Getenv(podVariable); path != "" {
		playInPod(t, path)
		return
	}
	if os.Geteuid() != 0 {
		t.Skip("this test needs root, to make namespaces and to run the agent under a UID of its own")
	}
	t.Parallel()
	dir := prepareAgentFiles(t)
	test := t.Name()
	direct := sync.OnceValue(func() podRun { return runPod(test, dir, callWays[0]) })
	// The pods mostly wait, so they run at once whatever -parallel says.
	var running sync.WaitGroup
	running.Go(func() { direct() })
	for _, way := range callWays[1:] {
		running.Go(func() {
			t.Run(way.name, func(t *testing.T) {
				through := runPod(test, dir, way)
				rig.Check(t, through.err)
				if direct().err == nil {
					compareRuns(t, direct().records, through.records)
				}
				if t.Failed() {
					t.Logf("the pod's output:\n%.8000s", through.output)
				}
			})
		})
	}
	running.Wait()
	rig.Check(t, direct().err)
	wantHealthyDirectRun(t, direct().records)
}

// prepareAgentFiles returns a folder, open to the agent's UID, with its binary and documents.
func prepareAgentFiles(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	rig.Check(t, os.Chmod(filepath.Dir(dir), 0o755))
	path, err := rig.AgentBinary()
	rig.Check(t, err)
	output(t, command(t, "install", path, filepath.Join(dir, "agent")))
	for _, way := range callWays[1:] {
		document, err := rig.Policy{
			Spec: []string{"mode: " + way.mode},
			Dependencies: []rig.Dependency{
				{Name: "http", Host: originName, Port: originHTTPPort, LocalPort: localHTTPPort},
				{Name: "grpc", Host: originName, Port: originGRPCPort, LocalPort: localGRPCPort},
			},
		}.Render(t.Context())
		rig.Check(t, err)
		rig.Check(t, os.WriteFile(filepath.Join(dir, way.name+".config"), document, 0o644))
	}
	return dir
}

type podRun struct {
	records []record
	output  []byte
	err     error
}

// runPod runs the test again in new namespaces. Whatever it starts there ends with it.
func runPod(test, dir string, way callWay) (run podRun) {
	path := filepath.Join(dir, way.name)
	cmd := exec.Command(os.Args[0], "-test.v", "-test.run=^"+test+"$", "-test.timeout="+flag.Lookup("test.timeout").Value.String(),
		fmt.Sprint("-seed=", *episodeSeed), fmt.Sprint("-episodes=", *episodeCount), fmt.Sprint("-first-episode=", *firstEpisode))
	cmd.Env = append(os.Environ(), podVariable+"="+path)
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:   syscall.CLONE_NEWNET | syscall.CLONE_NEWPID,
		Unshareflags: syscall.CLONE_NEWNS, // given here, Go also keeps the pod's mounts from spreading
		Pdeathsig:    syscall.SIGKILL,
	}
	run.output, run.err = cmd.CombinedOutput()
	if run.err != nil {
		run.err = fmt.Errorf("the pod %s, with seed %d: %w\n%s", way.name, *episodeSeed, run.err, run.output)
		return run
	}
	written, err := os.ReadFile(path)
	if err != nil {
		return podRun{err: err}
	}
	run.err = json.Unmarshal(written, &run.records)
	return run
}

func playInPod(t *testing.T, path string) {
	dir, name := filepath.Split(path)
	way := callWays[slices.IndexFunc(callWays, func(w callWay) bool { return w.name == name })]
	p := &player{pod: setUpPod(t)}
	p.origin = &origin{pod: p.pod}
	p.origin.start(originAddresses[0])
	if way.mode != "" {
		p.pod.startAgent(dir, way)
	}
	if way.mode == "" || way.captured {
		p.clients = startClients(t, net.JoinHostPort(originName, originHTTPPort.String()), net.JoinHostPort(originName, originGRPCPort.String()))
	} else {
		p.clients = startClients(t, localHTTPPort.Addr(), localGRPCPort.Addr())
	}
	for i := range *episodeCount {
		p.play(*episodeSeed, *firstEpisode+i)
	}

	if way.mode != "" {
		counted, err := podAgentAdmin.Metric("breakwater_calls_total")
		rig.Check(t, err)
		if _, succeeded := countCalls(p.records); int(counted) < succeeded*3/4 {
			t.Errorf("the agent counted %v calls, though %d succeeded: the clients went around it", counted, succeeded)
		}
	}
	written, err := json.Marshal(p.records)
	rig.Check(t, err)
	rig.Check(t, os.WriteFile(path, written, 0o600))
}

func countCalls(records []record) (made, succeeded int) {
	for _, r := range records {
		if r.Got != "" {
			made++
		}
		if r.OK {
			succeeded++
		}
	}
	return made, succeeded
}

// wantHealthyDirectRun guards against a broken client or origin, which would leave nothing to
// compare: each client's last call in each episode must succeed.
func wantHealthyDirectRun(t *testing.T, records []record) {
	t.Helper()
	made, succeeded := countCalls(records)
	t.Logf("seed %d, direct: %d of %d calls succeed", *episodeSeed, succeeded, made)
	seen := map[string]bool{}
	for _, r := range slices.Backward(records) {
		key := fmt.Sprint(r.Episode, r.Client)
		if r.Client != "" && !seen[key] && !r.OK {
			t.Errorf("with no agent, %s does not recover in episode %d: %s", r.Client, r.Episode, r.Got)
		}
		seen[key] = true
	}
}

// compareRuns reports each episode in which a call is worse off through the agent.
func compareRuns(t *testing.T, direct, through []record) {
	t.Helper()
	sameStep := func(a, b record) bool { return a.Client == b.Client && a.What == b.What }
	if !slices.EqualFunc(direct, through, sameStep) {
		t.Fatal("the pods did not play the same steps")
	}
	made, succeeded := countCalls(through)
	t.Logf("seed %d: %d of %d calls succeed", *episodeSeed, succeeded, made)

	worse := map[int][]int{} // the records' indexes, by episode
	for i, r := range through {
		if direct[i].OK && !r.OK && !r.Exempt || strings.Contains(r.Got, othersSession) {
			worse[r.Episode] = append(worse[r.Episode], i)
		}
	}
	for number := *firstEpisode; number < *firstEpisode+*episodeCount; number++ {
		indexes := worse[number]
		if len(indexes) == 0 {
			continue
		}
		var report strings.Builder
		fmt.Fprintf(&report, "seed %d, episode %d (%s): %d calls are worse off through the agent. The first:\n%s",
			*episodeSeed, number, episodeFor(*episodeSeed, number).name, len(indexes), history(direct, through, indexes[0]))
		for _, i := range indexes[1:min(len(indexes), 12)] {
			fmt.Fprintf(&report, "also %s: %s (last event: %s): %.160s\n", through[i].Client, through[i].What, lastEvent(through[:i+1]), through[i].Got)
		}
		fmt.Fprintf(&report, "To play it alone: hack/interop.sh -run Differential -seed %d -first-episode %d -episodes 1\n", *episodeSeed, number)
		t.Errorf("%sIf it needs what the agent had learnt: -first-episode %d -episodes %d", &report, *firstEpisode, number-*firstEpisode+1)
	}
}

// lastEvent looks no further back than the last record's episode.
func lastEvent(records []record) string {
	for _, r := range slices.Backward(records) {
		if r.Client == "" && r.Episode == records[len(records)-1].Episode {
			return r.What
		}
	}
	return "none"
}

// history tells what led to the call at index: its client's calls since it last dropped its
// connections, and the events among them.
func history(direct, through []record, index int) string {
	failed := through[index]
	begin := index
	for i := index; i >= 0 && through[i].Episode == failed.Episode; i-- {
		begin = i
		if through[i].Client == failed.Client && through[i].Got == "" {
			break
		}
	}
	outcome := func(r record) string {
		if r.OK {
			return "ok"
		}
		return r.Got
	}
	var text strings.Builder
	for i := begin; i < len(through); i++ {
		switch r := through[i]; {
		case i > index && (r.Client == failed.Client || r.Client == "" && !r.Meanwhile):
			return text.String()
		case r.Meanwhile:
			fmt.Fprintf(&text, "  * meanwhile, %s\n", r.What)
		case r.Client == "":
			fmt.Fprintf(&text, "  * %s\n", r.What)
		case r.Client != failed.Client:
		case r.Got == "":
			fmt.Fprintf(&text, "  %s %s\n", r.Client, r.What)
		case r.OK && direct[i].OK:
			fmt.Fprintf(&text, "  %s: %s: ok both ways\n", r.Client, r.What)
		default:
			fmt.Fprintf(&text, "  %s: %s\n      direct: %s\n       agent: %s\n", r.Client, r.What, outcome(direct[i]), outcome(r))
		}
	}
	return text.String()
}
