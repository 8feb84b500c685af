package node

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"k8s.io/apimachinery/pkg/types"
)

// errNoProcess means that the pod has not started yet, or has ended.
var errNoProcess = errors.New("the pod has no process outside the node's network")

// processes finds pods' network namespaces in the node's /proc. A process is a
// pod's if it is in the pod's cgroup. The kubelet names that after the UID that
// the API server gave the pod, so nothing here is the pod author's to choose.
type processes struct {
	dir  string
	proc procfs.FS
	// hostNetwork is the network namespace of the node's first process.
	hostNetwork fs.FileInfo

	mu      sync.Mutex // guards the last scan, which all pods share
	byPod   map[types.UID][]procfs.Proc
	scanned time.Time
}

func openProcesses(dir string) (*processes, error) {
	proc, err := procfs.NewFS(dir)
	if err != nil {
		return nil, err
	}
	p := &processes{dir: dir, proc: proc}
	p.hostNetwork, err = os.Stat(p.networkPath(1))
	if err != nil {
		return nil, fmt.Errorf("identify the node's own network, which needs the node's /proc and the SYS_PTRACE capability: %w", err)
	}
	return p, nil
}

func (p *processes) networkPath(pid int) string {
	return filepath.Join(p.dir, strconv.Itoa(pid), "ns", "net")
}

// openNetwork opens the network namespace of the pod's oldest process, which is
// usually its sandbox. A younger one may have made a namespace of its own. It
// never returns the node's namespace, where a runtime's helpers run.
func (p *processes) openNetwork(pod types.UID) (*os.File, error) {
	candidates, err := p.of(pod)
	if err != nil {
		return nil, fmt.Errorf("list the node's processes: %w", err)
	}
	for _, candidate := range oldestFirst(candidates) {
		network, err := os.Open(p.networkPath(candidate.PID))
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ESRCH) {
			continue
		}
		if err != nil {
			return nil, err
		}
		info, err := network.Stat()
		// The process is checked again, since its ID may have passed to another.
		if err == nil && !os.SameFile(info, p.hostNetwork) && podOf(candidate.Proc) == pod && candidate.stillRuns() {
			return network, nil
		}
		network.Close()
	}
	return nil, errNoProcess
}

// of returns the pod's processes, as they were up to half a fastRetry ago.
func (p *processes) of(pod types.UID) ([]procfs.Proc, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Since(p.scanned) < fastRetry/2 {
		return p.byPod[pod], nil
	}
	all, err := p.proc.AllProcs()
	if err != nil {
		return nil, err
	}
	p.byPod = map[types.UID][]procfs.Proc{}
	for _, proc := range all {
		owner := podOf(proc)
		if owner != "" {
			p.byPod[owner] = append(p.byPod[owner], proc)
		}
	}
	p.scanned = time.Now()
	return p.byPod[pod], nil
}

// podCgroup matches "pod<UID>" of the cgroupfs driver, and systemd's spelling with underscores.
var podCgroup = regexp.MustCompile(`pod([0-9a-f]{8}(?:[-_][0-9a-f]{4}){3}[-_][0-9a-f]{12})`)

// podOf is empty for a process that is in no pod, or has ended. It takes the
// outermost match, since a container may be allowed to name cgroups below its own.
func podOf(proc procfs.Proc) types.UID {
	cgroups, _ := proc.Cgroups()
	for _, cgroup := range cgroups {
		match := podCgroup.FindStringSubmatch(cgroup.Path)
		if match != nil {
			return types.UID(strings.ReplaceAll(match[1], "_", "-"))
		}
	}
	return ""
}

// process is one run of a process ID.
type process struct {
	procfs.Proc
	started uint64
}

func (p process) stillRuns() bool {
	stat, err := p.Stat()
	return err == nil && stat.Starttime == p.started
}

func oldestFirst(procs []procfs.Proc) []process {
	var running []process
	for _, proc := range procs {
		stat, err := proc.Stat()
		if err == nil {
			running = append(running, process{proc, stat.Starttime})
		}
	}
	slices.SortFunc(running, func(a, b process) int {
		return cmp.Or(cmp.Compare(a.started, b.started), cmp.Compare(a.PID, b.PID))
	})
	return running
}
