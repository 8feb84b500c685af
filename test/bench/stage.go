//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/breakwater-dev/breakwater/test/rig"
)

// caSecret names the folder, in a stage's, that has the origin's certificate.
const caSecret = "ca"

// stage is one shape's origin, and the proxies that have been put before it.
type stage struct {
	shape
	// cores is the list, in taskset's form, of those that proxies run on.
	cores string
	dir   string
	// host is the origin's address in the agent's policy. The other proxies
	// dial freeHost, which capture leaves alone.
	host, freeHost string
	port           rig.Port
	// spare stands by as the failover. Nothing listens there, so a run in which
	// it is needed fails.
	spare    rig.Port
	cleanups []func()
}

// onStage sets a stage up for f, and afterwards ends all that was started on it.
func (b *bench) onStage(ctx context.Context, s shape, f func(*stage) error) error {
	st := &stage{shape: s, cores: b.proxyCore, host: "127.0.0.1", freeHost: "127.0.0.1"}
	defer func() {
		for _, cleanup := range slices.Backward(st.cleanups) {
			cleanup()
		}
	}()
	var (
		listener net.Listener
		err      error
	)
	if st.dir, err = os.MkdirTemp("", "breakwater-bench-"); err != nil {
		return err
	}
	st.atEnd(func() { _ = os.RemoveAll(st.dir) })
	switch {
	case s.entry != captured:
		listener, err = new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	case b.isolated:
		listener, err = st.linkToWorld(ctx)
	default:
		err = errNoCapture
	}
	if err != nil {
		return err
	}
	st.port = rig.Port(listener.Addr().(*net.TCPAddr).Port)
	certificate, stop := serveOrigin(s, listener)
	st.atEnd(stop)
	if err := errors.Join(os.Mkdir(st.path(caSecret), 0o700), os.WriteFile(st.caFile(), certificate, 0o600), rig.ReservePorts(&st.spare)); err != nil {
		return err
	}
	if s.allServices {
		if err := st.serveNames(ctx); err != nil {
			return err
		}
	}
	return f(st)
}

func (st *stage) atEnd(cleanup func())    { st.cleanups = append(st.cleanups, cleanup) }
func (st *stage) path(name string) string { return filepath.Join(st.dir, name) }
func (st *stage) caFile() string          { return filepath.Join(st.dir, caSecret, "ca.crt") }
func (st *stage) authority() string       { return net.JoinHostPort(st.host, st.port.String()) }
func (st *stage) originAddr() string      { return net.JoinHostPort(st.freeHost, st.port.String()) }

// command prepares a program to run on the proxies' cores.
func (st *stage) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "taskset", append([]string{"--cpu-list", st.cores, program}, args...)...)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) } // a killed supervisor would leave its worker
	return cmd
}

// proxy is a running proxy.
type proxy struct {
	*rig.Process
	to   destination
	load load
	// firstAnswer is when it first answered a call as expected.
	firstAnswer time.Time
	// admin is zero unless it is an agent.
	admin rig.Admin
}

// serve starts a proxy that callers reach at addr. It returns once ready has
// passed and a call has had the expected answer.
func (st *stage) serve(ctx context.Context, cmd *exec.Cmd, addr string, ready func() error) (*proxy, error) {
	p := &proxy{to: destination{addr, st.authority()}}
	var err error
	p.Process, err = rig.StartServer(ctx, cmd, func() error {
		if err := ready(); err != nil {
			return err
		}
		c := newCaller(st.shape, p.to)
		defer c.close()
		return callTimes(c, 1)
	})
	if err != nil {
		return nil, err
	}
	p.firstAnswer, p.load = time.Now(), newLoad(st.shape, p.to)
	st.atEnd(func() {
		p.load.close()
		_ = p.Stop()
	})
	return p, nil
}

// start starts each of the contenders, and connects its load.
func (st *stage) start(ctx context.Context, contenders []contender) ([]*proxy, error) {
	var proxies []*proxy
	for _, c := range contenders {
		p, err := c.start(ctx, st)
		if err == nil {
			err = p.load.connect()
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", c.name, err)
		}
		proxies = append(proxies, p)
	}
	return proxies, nil
}
