//go:build e2e && linux

package network

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/test/podnet"
	"github.com/breakwater-dev/breakwater/test/rig"
)

const (
	agentUID = agentconfig.DefaultUID
	appUID   = 1000
	meshUID  = 1337

	podAddress = "10.244.0.2"
	apiServer  = "10.96.0.1:443"
)

// thread runs work in a network namespace of its own.
type thread chan func()

func newThread(t *testing.T) thread {
	t.Helper()
	th := make(thread)
	go func() {
		runtime.LockOSThread() // for good, so the thread ends with the goroutine
		for work := range th {
			work()
		}
	}()
	t.Cleanup(func() { close(th) })
	rig.Check(t, th.do(func() error { return unix.Unshare(unix.CLONE_NEWNET) }))
	return th
}

func (th thread) do(work func() error) error {
	done := make(chan error)
	th <- func() { done <- work() }
	return <-done
}

// as has the sockets that work makes belong to a UID.
func (th thread) as(uid int, work func() error) error {
	return th.do(func() error { return errors.Join(unix.Setfsuid(uid), work(), unix.Setfsuid(0)) })
}

// pod is a network for one test, in which the shipped agent runs with no privilege. Its one link
// leads to a second namespace, with no route out, that has every address of 10.96.0.0/16.
type pod struct {
	t               *testing.T
	inside, outside thread
	agent           *rig.Process
	config          string
}

func newPod(t *testing.T) *pod {
	t.Helper()
	p := &pod{t: t, inside: newThread(t), outside: newThread(t)}
	var insideID int
	rig.Check(t, p.inside.do(func() error { insideID = unix.Gettid(); return nil }))
	rig.Check(t, p.outside.do(func() error {
		return podnet.IP(fmt.Sprintf(`link set lo up
			link add world type veth peer name eth0 netns %d
			address add 10.244.0.1/24 dev world
			address add fd00:244::1/64 dev world nodad
			link set world up
			route add local 10.96.0.0/16 dev lo`, insideID))
	}))
	rig.Check(t, p.inside.do(func() error {
		return podnet.IP(`link set lo up
			address add ` + podAddress + `/24 dev eth0
			address add fd00:244::2/64 dev eth0 nodad
			link set eth0 up
			route add 10.96.0.0/16 via 10.244.0.1`)
	}))
	return p
}

var podEnvironment = append(os.Environ(), "KUBERNETES_SERVICE_HOST=10.96.0.1", "KUBERNETES_SERVICE_PORT=443")

func (p *pod) installCapture() {
	p.t.Helper()
	binary, err := rig.AgentBinary()
	rig.Check(p.t, err)
	cmd := exec.Command(binary, "install-capture", "--uid", strconv.Itoa(agentUID), "--exempt-uid", strconv.Itoa(meshUID))
	cmd.Env = podEnvironment
	rig.Check(p.t, p.inside.do(cmd.Run))
}

// runAgent gives the agent a private /var/run with the folder that the injector would mount.
func (p *pod) runAgent(policy rig.Policy, flags ...string) {
	p.t.Helper()
	binary, err := rig.AgentBinary()
	rig.Check(p.t, err)
	dir := p.t.TempDir()
	rig.Check(p.t, errors.Join(os.Chmod(dir, 0o755), os.Chmod(filepath.Dir(dir), 0o755)))
	p.config = filepath.Join(dir, "agent.json")
	p.write(policy)
	script := fmt.Sprintf(`mount -t tmpfs none /var/run && mkdir -m 777 %s && cp "$0" /var/run/agent &&
		exec setpriv --reuid %d --regid %[2]d --clear-groups --pdeathsig KILL /var/run/agent run "$@"`, agentconfig.StateDir, agentUID)
	cmd := exec.Command("sh", append([]string{"-c", script, binary, "--config", p.config, "--admin-listen", adminAddress}, flags...)...)
	cmd.Env = podEnvironment
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: unix.CLONE_NEWNS}
	rig.Check(p.t, p.inside.do(func() (err error) {
		p.agent, err = rig.StartServer(p.t.Context(), cmd, func() error { return nil })
		return err
	}))
	p.t.Cleanup(func() {
		p.agent.Kill()
		if p.t.Failed() {
			p.t.Log(p.agent.Output())
		}
	})
	rig.Eventually(p.t, func() error {
		state, err := p.state()
		if err == nil && (len(state.Policies) == 0 || state.Capture.Status == agentconfig.CaptureStarting) {
			return errors.New("the agent is starting")
		}
		return err
	})
}

func (p *pod) write(policy rig.Policy) {
	p.t.Helper()
	document, err := policy.Render(p.t.Context())
	rig.Check(p.t, err)
	next := p.config + ".new"
	rig.Check(p.t, errors.Join(os.WriteFile(next, document, 0o644), os.Rename(next, p.config)))
}

var adminAddress = fmt.Sprint("127.0.0.1:", agentconfig.AdminPort)

func (p *pod) state() (state agentconfig.State, err error) {
	client := http.Client{Timeout: rig.Patience, Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext:       func(context.Context, string, string) (net.Conn, error) { return p.inside.dial(appUID, adminAddress) },
	}}
	response, err := client.Get("http://agent/state")
	if err != nil {
		return state, err
	}
	defer response.Body.Close()
	err = json.NewDecoder(response.Body).Decode(&state)
	return state, err
}

func (th thread) dial(uid int, address string) (conn net.Conn, err error) {
	err = th.as(uid, func() (err error) {
		conn, err = net.DialTimeout("tcp", address, rig.Patience)
		return err
	})
	return conn, err
}

// connect returns a connection that lasts until it is closed or the test ends.
func (th thread) connect(t *testing.T, uid int, address string) net.Conn {
	t.Helper()
	conn, err := th.dial(uid, address)
	rig.Check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func (th thread) listen(t *testing.T, uid int, address string) (listener net.Listener) {
	t.Helper()
	rig.Check(t, th.as(uid, func() (err error) {
		listener, err = net.Listen("tcp", address)
		return err
	}))
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// echo serves until the test ends. It closes a connection only after its caller has.
func (th thread) echo(t *testing.T, uid int, address string) {
	t.Helper()
	listener := th.listen(t, uid, address)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				_, _ = io.CopyBuffer(struct{ io.Writer }{conn}, struct{ io.Reader }{conn}, make([]byte, 64))
			}()
		}
	}()
}
