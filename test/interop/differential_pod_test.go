//go:build linux

package interop

import (
	"bufio"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/test/rig"
)

// A pod has namespaces of its own, so its names and ports are fixed.
const (
	originName                     = "payments.test"
	originHTTPPort, originGRPCPort = rig.Port(8080), rig.Port(9090)
	localHTTPPort, localGRPCPort   = rig.Port(18080), rig.Port(19090)
	podAgentAdmin                  = rig.Admin(agentconfig.AdminPort)
	podAgentUID                    = 61500
)

const podScripts = "testdata/differential/"

var originAddresses = []netip.Addr{netip.MustParseAddr("10.244.0.11"), netip.MustParseAddr("10.244.0.12")}

// pod is this process's view of the namespaces that it was started in. Its one
// link leads to a second network namespace, with no route out, for the origin.
type pod struct {
	t          *testing.T
	outside    chan func() // run by a thread in the origin's namespace
	answers    atomic.Pointer[[]netip.Addr]
	askSettler func(string) string
}

func setUpPod(t *testing.T) *pod {
	t.Helper()
	if os.Getpid() != 1 {
		t.Fatalf("%s is set, but this process has no namespaces of its own", podVariable)
	}
	p := &pod{t: t, outside: make(chan func())}
	rig.Check(t, syscall.Mount("proc", "/proc", "proc", 0, ""))
	resolvConf := filepath.Join(t.TempDir(), "resolv.conf")
	rig.Check(t, os.WriteFile(resolvConf, []byte("nameserver 127.0.0.1\n"), 0o644))
	rig.Check(t, syscall.Mount(resolvConf, "/etc/resolv.conf", "", syscall.MS_BIND, ""))

	go func() {
		runtime.LockOSThread()
		for f := range p.outside {
			f()
		}
	}()
	var thread int
	p.runOutside(func() error {
		thread = syscall.Gettid()
		return syscall.Unshare(syscall.CLONE_NEWNET)
	})
	rig.Check(t, runIP("link set lo up", fmt.Sprint("link add eth0 type veth peer name origin netns ", thread),
		"address add 10.244.0.2/24 dev eth0", "link set eth0 up"))
	p.runOutside(func() error {
		const add = "address add %s/24 dev origin"
		return runIP(fmt.Sprintf(add, originAddresses[0]), fmt.Sprintf(add, originAddresses[1]), "link set origin up")
	})

	p.pointNameAt(originAddresses[0])
	socket, err := net.ListenPacket("udp", "127.0.0.1:53")
	rig.Check(t, err)
	go p.serveDNS(socket)
	p.askSettler = converse(t, "python3", podScripts+"settle.py")
	return p
}

func runIP(commands ...string) error {
	cmd := exec.Command("ip", "-batch", "-")
	cmd.Stdin = strings.NewReader(strings.Join(commands, "\n") + "\n")
	out, err := cmd.CombinedOutput()
	if err != nil {
		return fmt.Errorf("ip, from iproute2: %w: %s", err, out)
	}
	return nil
}

func (p *pod) runOutside(f func() error) {
	p.t.Helper()
	done := make(chan error)
	p.outside <- func() { done <- f() }
	rig.Check(p.t, <-done)
}

// listenOutside returns a listening socket in the origin's namespace.
func (p *pod) listenOutside(address netip.Addr, port rig.Port) (socket *os.File) {
	p.t.Helper()
	p.runOutside(func() error {
		listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(address, uint16(port))))
		if err != nil {
			return err
		}
		defer listener.Close()
		socket, err = listener.File()
		return err
	})
	return socket
}

func (p *pod) pointNameAt(addresses ...netip.Addr) { p.answers.Store(&addresses) }

// serveDNS takes every name for the origin's.
func (p *pod) serveDNS(socket net.PacketConn) {
	packet := make([]byte, 1500)
	for {
		n, from, err := socket.ReadFrom(packet)
		if err != nil {
			return
		}
		var query dnsmessage.Message
		if query.Unpack(packet[:n]) != nil || len(query.Questions) != 1 {
			continue
		}
		reply := dnsmessage.Message{Header: dnsmessage.Header{ID: query.ID, Response: true, RecursionAvailable: true}, Questions: query.Questions}
		if question := query.Questions[0]; question.Type == dnsmessage.TypeA {
			for _, address := range *p.answers.Load() {
				reply.Answers = append(reply.Answers, dnsmessage.Resource{
					Header: dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class},
					Body:   &dnsmessage.AResource{A: address.As4()},
				})
			}
		}
		packed, _ := reply.Pack() // it holds only what was just unpacked, and addresses
		_, _ = socket.WriteTo(packed, from)
	}
}

// startAgent runs the agent under a UID of its own, which capture exempts.
func (p *pod) startAgent(dir string, w callWay) {
	t := p.t
	t.Helper()
	binary := filepath.Join(dir, "agent")
	cmd := exec.Command(binary, "run", "--admin-listen", rig.Port(podAgentAdmin).Addr(), "--config", filepath.Join(dir, w.name+".config"))
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: podAgentUID, Gid: podAgentUID}}
	ready := podAgentAdmin.Ready
	if w.captured {
		said, err := command(t, binary, "install-capture", "--uid", fmt.Sprint(podAgentUID)).CombinedOutput()
		rig.Check(t, err)
		t.Logf("%s", said) // it exits 0 even if it fails
		cmd.Args = append(cmd.Args, "--capture")
		// The agent goes on capturing an address that the name once gave. If it did not
		// know both, the clients would go around it after a move.
		p.pointNameAt(originAddresses...)
		defer p.pointNameAt(originAddresses[0])
		ready = func() error {
			state, err := podAgentAdmin.State()
			if err == nil && state.Capture.Status != agentconfig.CaptureActive {
				err = fmt.Errorf("capture is %+v", state.Capture)
			}
			return err
		}
	}
	agent, err := rig.StartServer(t.Context(), cmd, ready)
	rig.Check(t, err)
	t.Cleanup(func() {
		if agent.Exited() || strings.Contains(agent.Output(), "panic") {
			t.Error("the agent exited or panicked")
		}
		agent.Kill()
		t.Logf("the agent's log:\n%s", agent.Output())
	})
}

// settle waits until every process in the pod has dealt with what it was sent, so that
// no call races with an event. A fixed pause would be too short on a busy machine.
func (p *pod) settle() { p.askSettler("settle") }

// converse starts a program that answers each line with one line.
func converse(t *testing.T, program string, args ...string) (ask func(line string) string) {
	t.Helper()
	cmd := exec.Command(program, args...) // a long run outlasts the time that command allows
	cmd.Env = command(t, program).Env
	cmd.Stderr = os.Stderr
	stdin, err := cmd.StdinPipe()
	rig.Check(t, err)
	stdout, err := cmd.StdoutPipe()
	rig.Check(t, err)
	rig.Check(t, cmd.Start())
	kill := func() { _ = cmd.Process.Kill() }
	t.Cleanup(func() {
		kill()
		_ = cmd.Wait()
	})

	answers := bufio.NewReader(stdout)
	return func(line string) string {
		defer time.AfterFunc(2*time.Minute, kill).Stop()
		fmt.Fprintln(stdin, line)
		answer, err := answers.ReadString('\n')
		if err != nil {
			t.Errorf("%s hung or exited on %q: %v", cmd, line, err)
		}
		return strings.TrimSuffix(answer, "\n")
	}
}
