//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"

	"github.com/google/nftables"
	"golang.org/x/sys/unix"
)

var errNoCapture = errors.New("capture needs root and ip, for a network namespace and a second UID")

// canIsolate reports whether this process may make a network namespace and set it up.
func canIsolate(ctx context.Context) bool {
	probe := exec.CommandContext(ctx, "ip", "link", "set", "lo", "up")
	probe.SysProcAttr = &unix.SysProcAttr{Cloneflags: unix.CLONE_NEWNET, Unshareflags: unix.CLONE_NEWNS}
	return probe.Run() == nil
}

// prepareNamespace readies the benchmark's own network namespace.
func prepareNamespace(ctx context.Context) error {
	// Loopback reuses ports in TIME_WAIT by default, and captured callers must too.
	return errors.Join(ip(ctx, "link set lo up"), os.WriteFile("/proc/sys/net/ipv4/tcp_tw_reuse", []byte("1"), 0))
}

// linkToWorld returns a listener in a second namespace, because capture leaves
// a pod's own addresses alone. Neither namespace has a route out.
func (st *stage) linkToWorld(ctx context.Context) (listener net.Listener, err error) {
	st.host, st.freeHost = "10.96.0.1", "10.96.0.2"
	st.atEnd(func() {
		_ = ip(context.WithoutCancel(ctx), "link delete eth0")
		// The table turns connection tracking on, which other shapes must not pay for.
		var conn nftables.Conn
		conn.DelTable(&nftables.Table{Family: nftables.TableFamilyINet, Name: "breakwater"})
		_ = conn.Flush()
	})
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread() // for good, so that the thread ends with the goroutine
		if err = unix.Unshare(unix.CLONE_NEWNET); err != nil {
			return
		}
		err = ip(ctx, "link set lo up",
			fmt.Sprint("link add world type veth peer name eth0 netns ", os.Getpid()),
			"address add 10.244.0.1/24 dev world", "link set world up", "route add local 10.96.0.0/16 dev lo")
		if err == nil {
			listener, err = new(net.ListenConfig).Listen(ctx, "tcp4", ":0")
		}
	}()
	if <-done; err != nil {
		return nil, err
	}
	return listener, ip(ctx, "address add 10.244.0.2/24 dev eth0", "link set eth0 up", "route add 10.96.0.0/16 via 10.244.0.1")
}

// The main thread must stay in the first namespace, which is known by its ID.
func init() { runtime.LockOSThread() }

func ip(ctx context.Context, commands ...string) error {
	cmd := exec.CommandContext(ctx, "ip", "-batch", "-")
	cmd.Stdin = strings.NewReader(strings.Join(commands, "\n") + "\n")
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("ip: %w: %s", err, out)
	}
	return nil
}
