package source

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/breakwater-dev/breakwater/internal/agentconfig"
)

// recorder is an Agent that remembers what it was told.
type recorder struct {
	mu       sync.Mutex
	state    agentconfig.State
	applied  int
	guidance []agentconfig.Guidance
	changed  chan struct{}
}

func newRecorder() *recorder { return &recorder{changed: make(chan struct{}, 1)} }

func (r *recorder) update(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
	select {
	case r.changed <- struct{}{}:
	default:
	}
}

func (r *recorder) Apply(doc agentconfig.Document) {
	r.update(func() {
		r.applied++
		r.state.Policies = nil
		for _, policy := range doc.Policies {
			r.state.Policies = append(r.state.Policies, agentconfig.PolicyState{Name: policy.Name, Revision: policy.Revision})
		}
	})
}

func (r *recorder) Refuse(err error) {
	r.update(func() {
		if r.state.Error = ""; err != nil {
			r.state.Error = err.Error()
		}
	})
}

func (r *recorder) Guide(g agentconfig.Guidance) {
	r.update(func() { r.guidance = append(r.guidance, g) })
}

func (r *recorder) Unguide() { r.update(func() { r.guidance = nil }) }

func (r *recorder) guided() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.guidance)
}

func (r *recorder) State() agentconfig.State {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.state
}

func (r *recorder) Changed() <-chan struct{} { return r.changed }

// check compares a state with "name@revision name@revision" and part of an error.
func check(t *testing.T, state agentconfig.State, policies, fault string) {
	t.Helper()
	var running []string
	for _, policy := range state.Policies {
		running = append(running, policy.Name+"@"+policy.Revision)
	}
	if got := strings.Join(running, " "); got != policies {
		t.Errorf("runs %q, want %q", got, policies)
	}
	if (state.Error == "") != (fault == "") || !strings.Contains(state.Error, fault) {
		t.Errorf("error is %q, want %q", state.Error, fault)
	}
}

func document(name, revision string) string {
	return `{"version":1,"policies":[{"name":"` + name + `","revision":"` + revision + `"}]}` + "\n"
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// write stamps the file with the test's clock, which may be virtual.
func write(t *testing.T, path, content string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(content), 0o644))
	must(t, os.Chtimes(path, time.Now(), time.Now()))
}

// start runs a source until the test ends.
func start(t *testing.T, options Options) *recorder {
	t.Helper()
	agent := newRecorder()
	source, err := Open(options, agent, slog.New(slog.DiscardHandler))
	must(t, err)
	var group sync.WaitGroup
	group.Go(func() { source.Run(t.Context()) })
	t.Cleanup(group.Wait)
	return agent
}

func aSecond() { time.Sleep(time.Second); synctest.Wait() }

func TestFileIsReloadedAndABadOneLeavesTheLastGood(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "agent.conf")
		write(t, path, document("a", "1"))
		agent := start(t, Options{Path: path})
		check(t, agent.State(), "a@1", "")

		for _, step := range []struct{ content, policies, fault string }{
			{document("a", "2"), "a@2", ""}, // the same size and time as the first
			{"", "a@2", "agent.conf: document is empty"},
			{`{"version":1,"polic`, "a@2", "unexpected end"},
			{`{"version":99}`, "a@2", "versions up to"},
			{document("a", "2"), "a@2", ""},
			{document("b", "1"), "b@1", ""},
		} {
			write(t, path, step.content)
			aSecond()
			check(t, agent.State(), step.policies, step.fault)
		}
		must(t, os.Remove(path))
		time.Sleep(time.Minute)
		check(t, agent.State(), "b@1", "no such file")
		if agent.applied != 3 {
			t.Errorf("applied %d documents, want only the 3 that differ", agent.applied)
		}
	})
}

func TestEachFileOfAFolderStandsAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		write(t, dir+"/a.json", document("a", "1"))
		write(t, dir+"/b.json", document("b", "1"))
		write(t, dir+"/.a.json", "an editor's")
		write(t, dir+"/a.crt", "not a document")
		agent := start(t, Options{Path: dir})
		check(t, agent.State(), "a@1 b@1", "")

		write(t, dir+"/a.json", "{")
		write(t, dir+"/b.json", document("b", "2"))
		aSecond()
		check(t, agent.State(), "a@1 b@2", "a.json")

		write(t, dir+"/a.json", document("b", "3"))
		aSecond()
		check(t, agent.State(), "a@1 b@2", `"b" is empty or repeated`)

		must(t, os.Remove(dir+"/a.json"))
		must(t, os.Remove(dir+"/b.json"))
		aSecond()
		check(t, agent.State(), "", "")
	})
}

func TestFollowsTheKubeletsSymlinkSwap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		write(t, dir+"/..1/a.json", document("a", "1"))
		write(t, dir+"/..2/a.json", document("a", "2"))
		must(t, os.Symlink("..1", dir+"/..data"))
		must(t, os.Symlink("..data/a.json", dir+"/a.json"))
		agent := start(t, Options{Path: dir})
		time.Sleep(time.Minute)

		must(t, os.Symlink("..2", dir+"/..data_tmp"))
		must(t, os.Rename(dir+"/..data_tmp", dir+"/..data"))
		aSecond()
		check(t, agent.State(), "a@2", "")
	})
}

func TestOnlyAStandaloneAgentFailsToOpen(t *testing.T) {
	dir := t.TempDir()
	write(t, dir+"/bad.json", "kind: ResiliencePolicy")
	for path, fault := range map[string]string{dir: "kubectl breakwater render", dir + "/absent": "no such file"} {
		if _, err := Open(Options{Path: path}, newRecorder(), slog.Default()); err == nil || !strings.Contains(err.Error(), fault) {
			t.Errorf("standalone with %s: error is %v, want %q", path, err, fault)
		}
		agent := newRecorder()
		_, err := Open(Options{Path: path, Operator: "127.0.0.1:1"}, agent, slog.Default())
		must(t, err)
		check(t, agent.State(), "", fault)
		if agent.applied != 1 {
			t.Errorf("in a pod with %s: applied %d documents, want an empty one", path, agent.applied)
		}
	}
}
