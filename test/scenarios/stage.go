package main

import (
	"context"
	"net"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"sync"

	"github.com/breakwater-dev/breakwater/test/rig"
)

// stage holds what one scenario starts, all of it on loopback. It is safe for
// concurrent use.
type stage struct {
	dir string

	mu       sync.Mutex
	cleanups []func()
}

func newStage() (*stage, error) {
	dir, err := os.MkdirTemp("", "breakwater-scenario-")
	s := &stage{dir: dir}
	s.atEnd(func() { _ = os.RemoveAll(dir) })
	return s, err
}

// atEnd has cleanup called when the scenario is over, before those that came earlier.
func (s *stage) atEnd(cleanup func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cleanups = append(s.cleanups, cleanup)
}

func (s *stage) clear() {
	for _, cleanup := range slices.Backward(s.cleanups) {
		cleanup()
	}
}

// serve runs a dependency on a free port.
func (s *stage) serve(ctx context.Context, handler http.HandlerFunc) (rig.Port, error) {
	return s.serveOn(ctx, 0, handler)
}

func (s *stage) serveOn(ctx context.Context, port rig.Port, handler http.Handler) (rig.Port, error) {
	server := &http.Server{Handler: handler, ReadHeaderTimeout: rig.Patience}
	return s.listen(ctx, port, server.Serve, func() { _ = server.Close() })
}

// listen runs a server on port, or on a free one if that is zero.
func (s *stage) listen(ctx context.Context, port rig.Port, serve func(net.Listener) error, stop func()) (rig.Port, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", port.Addr())
	if err != nil {
		return 0, err
	}
	go func() { _ = serve(listener) }() // returns when it is stopped
	s.atEnd(stop)
	return rig.Port(listener.Addr().(*net.TCPAddr).Port), nil
}

// start runs a program whose last argument is a file that holds config.
func (s *stage) start(ctx context.Context, config []byte, ready func() error, program string, args ...string) (*rig.Process, error) {
	file, err := os.CreateTemp(s.dir, "*.json")
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if _, err := file.Write(config); err != nil {
		return nil, err
	}
	process, err := rig.StartServer(ctx, exec.CommandContext(ctx, program, append(args, file.Name())...), ready)
	if err == nil {
		s.atEnd(process.Kill)
	}
	return process, err
}

// runAgent starts a standalone agent.
func (s *stage) runAgent(ctx context.Context, policy rig.Policy) (*rig.Process, error) {
	var proxy, admin rig.Port
	if err := rig.ReservePorts(&proxy, &admin); err != nil {
		return nil, err
	}
	binary, err := rig.AgentBinary()
	if err != nil {
		return nil, err
	}
	document, err := policy.Render(ctx)
	if err != nil {
		return nil, err
	}
	return s.start(ctx, document, rig.Admin(admin).Ready, binary, append(rig.RunArgs(proxy, rig.Admin(admin)), "--config")...)
}
