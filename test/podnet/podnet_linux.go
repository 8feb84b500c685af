package podnet

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/breakwater-dev/breakwater/internal/agentconfig"
)

const inPodVariable = "NETWORK_TEST_IN_POD"

// The main thread must stay in the pod's namespace, which is known by its ID.
func init() { runtime.LockOSThread() }

// Main is a TestMain. It needs root.
func Main(m *testing.M) {
	var err error
	if os.Getenv(inPodVariable) == "" {
		pod := exec.CommandContext(context.Background(), os.Args[0], os.Args[1:]...)
		pod.Env = append(os.Environ(), inPodVariable+"=1")
		pod.Stdout, pod.Stderr = os.Stdout, os.Stderr
		pod.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNET, Pdeathsig: unix.SIGKILL}
		err = pod.Run()
	} else {
		err = buildNetwork()
		if err == nil {
			os.Exit(m.Run())
		}
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// world takes work for a thread in the second namespace.
var world = make(chan func())

// InWorld runs work in the second namespace, which keeps the sockets and processes that it makes.
func InWorld(work func() error) error {
	done := make(chan error)
	world <- func() { done <- work() }
	return <-done
}

func buildNetwork() error {
	go func() {
		runtime.LockOSThread()
		for work := range world {
			work()
		}
	}()
	err := InWorld(func() error {
		if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
			return err
		}
		// The black hole keeps ICMP from telling of a lost host.
		return IP(fmt.Sprintf(`link set lo up
			link add world type veth peer name eth0 netns %d
			address add 10.244.0.1/24 dev world
			link set world up
			route add blackhole 10.96.0.0/24`, os.Getpid()))
	})
	if err != nil {
		return err
	}
	return IP(`link set lo up
		address add 10.244.0.2/24 dev eth0
		link set eth0 up
		route add 10.96.0.0/24 via 10.244.0.1`)
}

// IP runs lines of the ip command.
func IP(script string) error {
	cmd := exec.CommandContext(context.Background(), "ip", "-batch", "-")
	cmd.Stdin = strings.NewReader(script + "\n")
	out, err := cmd.CombinedOutput()
	if err != nil {
		return fmt.Errorf("ip: %w: %s", err, out)
	}
	return nil
}

// Capture loads the capture rules with the agent's binary, and has cmd, which runs that agent, use them.
func Capture(binary string, cmd *exec.Cmd) error {
	cmd.Args = append(cmd.Args, "--capture")
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Credential:  &syscall.Credential{Uid: agentconfig.DefaultUID, Gid: agentconfig.DefaultUID},
		AmbientCaps: []uintptr{unix.CAP_DAC_READ_SEARCH}, // its binary and document are in root's folders
	}
	return exec.CommandContext(context.Background(), binary, "install-capture", "--uid", fmt.Sprint(agentconfig.DefaultUID)).Run()
}
