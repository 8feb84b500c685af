package node

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	fakecache "k8s.io/client-go/tools/cache/testing"

	"github.com/breakwater-dev/breakwater/internal/agent/capture"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/injector"
)

const (
	shopUID    = "0b5f1c2e-7a4d-4e0b-9c3a-5d6e7f8a9b0c"
	otherUID   = "11111111-2222-4333-8444-555555555555"
	shopCgroup = "0::/kubepods/burstable/pod" + shopUID + "/abc"
)

// fakeProc is a /proc in which a network namespace is a file that holds its name.
type fakeProc struct {
	t   *testing.T
	dir string
}

func newFakeProc(t *testing.T) fakeProc {
	p := fakeProc{t, t.TempDir()}
	p.start(1, 0, "0::/init.scope", "host")
	return p
}

func (p fakeProc) check(errs ...error) {
	p.t.Helper()
	if err := errors.Join(errs...); err != nil {
		p.t.Fatal(err)
	}
}

func (p fakeProc) start(pid, tick int, cgroup, network string) {
	dir := filepath.Join(p.dir, fmt.Sprint(pid))
	stat := fmt.Sprintf("%d (a) b) S %s%d%s\n", pid, strings.Repeat("0 ", 18), tick, strings.Repeat(" 0", 30))
	p.check(
		os.MkdirAll(filepath.Join(dir, "ns"), 0o700),
		os.WriteFile(filepath.Join(p.dir, network), []byte(network), 0o600),
		os.Symlink(filepath.Join(p.dir, network), filepath.Join(dir, "ns", "net")),
		os.WriteFile(filepath.Join(dir, "stat"), []byte(stat), 0o600),
		os.WriteFile(filepath.Join(dir, "cgroup"), []byte(cgroup+"\n"), 0o600))
}

func (p fakeProc) end(pid int) { p.check(os.RemoveAll(filepath.Join(p.dir, fmt.Sprint(pid)))) }

func (p fakeProc) open() *processes {
	processes, err := openProcesses(p.dir)
	p.check(err)
	return processes
}

func nameOf(network *os.File) string {
	name, _ := io.ReadAll(network)
	return string(name)
}

// networkOf is empty if the shop's pod has none.
func (p fakeProc) networkOf(processes *processes) string {
	network, err := processes.openNetwork(shopUID)
	if errors.Is(err, errNoProcess) {
		return ""
	}
	p.check(err)
	defer network.Close()
	return nameOf(network)
}

func TestAProcessBelongsToThePodOfItsCgroup(t *testing.T) {
	underscored := strings.ReplaceAll(shopUID, "-", "_")
	for cgroup, want := range map[string]string{
		shopCgroup: "shop",
		"9:name=systemd:/\n8:pids:/kubepods/pod" + shopUID + "/abc":                                                            "shop",
		"0::/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod" + underscored + ".slice/crio-abc.scope/container": "shop",
		"0::/../../kubepods-burstable-pod" + underscored + ".slice/cri-containerd-abc.scope":                                   "shop",
		"0::/kubepods/pod" + otherUID + "/abc":                                                                                 "",
		"0::/kubepods/pod" + otherUID + "/abc/pod" + shopUID:                                                                   "",
		"0::/system.slice/containerd.service":                                                                                  "",
	} {
		proc := newFakeProc(t)
		proc.start(7, 1, cgroup, "shop")
		if got := proc.networkOf(proc.open()); got != want {
			t.Errorf("%s: got %q, want %q", cgroup, got, want)
		}
	}
}

func TestThePodsNetworkIsThatOfItsOldestProcessButNeverTheNodes(t *testing.T) {
	proc := newFakeProc(t)
	proc.start(800, 10, shopCgroup, "host")
	if got := proc.networkOf(proc.open()); got != "" {
		t.Errorf("got %q", got)
	}
	proc.start(900, 20, shopCgroup, "sandbox")
	proc.start(5, 30, shopCgroup, "nested")
	if got := proc.networkOf(proc.open()); got != "sandbox" {
		t.Errorf("got %q", got)
	}
}

func TestAProcessIDThatHasPassedToAnotherPodIsNotFollowed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // time stands still, so the scan is reused
		proc := newFakeProc(t)
		proc.start(7, 1, shopCgroup, "shop")
		processes := proc.open()
		proc.networkOf(processes)
		proc.end(7)
		proc.start(7, 2, "0::/kubepods/pod"+otherUID+"/abc", "other")
		if got := proc.networkOf(processes); got != "" {
			t.Errorf("got %q", got)
		}
	})
}

func TestTheInstallerDoesNotStartUnlessItKnowsTheNodesNetwork(t *testing.T) {
	if _, err := openProcesses(t.TempDir()); err == nil {
		t.Error("no error")
	}
}

func injectedPod() *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "a", Name: "shop", UID: shopUID, Annotations: map[string]string{
			"breakwater.dev/injected": `{"capture":"Transparent","nodeInstaller":true}`,
		}},
		Spec: corev1.PodSpec{InitContainers: []corev1.Container{{
			Name:            injector.AgentContainer,
			Env:             []corev1.EnvVar{{Name: agentconfig.InstallerVariable, Value: agentconfig.InstallerNode}},
			SecurityContext: &corev1.SecurityContext{RunAsUser: new(int64(61500))},
		}}},
	}
}

func TestTheInstallerFollowsAPodFromSandboxToSandbox(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		var loads []string
		failure := errors.New("out of memory")
		proc := newFakeProc(t)
		i := &installer{processes: proc.open(), log: slog.New(slog.DiscardHandler)}
		i.load = func(network *os.File, rules capture.Rules) (bool, error) {
			mu.Lock()
			defer mu.Unlock()
			loads = append(loads, fmt.Sprint(nameOf(network), " ", rules.AgentUID))
			if len(loads) == 2 {
				return false, failure
			}
			return true, nil
		}
		after := func(d time.Duration, want ...string) {
			t.Helper()
			time.Sleep(d)
			synctest.Wait()
			mu.Lock()
			defer mu.Unlock()
			if !slices.Equal(loads, want) {
				t.Fatalf("loaded %q, want %q", loads, want)
			}
		}

		pods := fakecache.NewFakeControllerSource()
		defer pods.Shutdown()
		pods.Add(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "a", Name: "other", UID: otherUID}})
		proc.start(6, 1, "0::/kubepods/pod"+otherUID+"/abc", "other")
		pods.Add(injectedPod())
		ctx, cancel := context.WithCancel(t.Context())
		var running sync.WaitGroup
		defer running.Wait()
		defer cancel()
		running.Go(func() { i.run(ctx, pods) })
		after(5 * time.Second)

		proc.start(7, 2, shopCgroup, "first")
		after(fastRetry, "first 61500")
		after(time.Minute, "first 61500")

		proc.end(7)
		proc.start(8, 3, shopCgroup, "second")
		pods.Modify(injectedPod())
		after(0, "first 61500", "second 61500")
		after(failureRetry, "first 61500", "second 61500", "second 61500")
	})
}
