package agent

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"net"
	"net/netip"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/breakwater-dev/breakwater/internal/agent/dependency"
	"github.com/breakwater-dev/breakwater/internal/agent/routing"
	"github.com/breakwater-dev/breakwater/internal/agent/sock"
	"github.com/breakwater-dev/breakwater/internal/agent/statedir"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
)

// relistenAfter is the pause before a port that was in use is tried again.
const relistenAfter = time.Second

// forwardsFile keeps the forwards across restarts.
const forwardsFile = "local-ports"

var loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// forward is what a localPort goes on doing after its policy has dropped it.
// The app was configured with the port, and has no other way to its dependency.
type forward struct {
	Target agentconfig.Target `json:"target"`
	TLS    *agentconfig.TLS   `json:"tls,omitempty"`
	TCP    bool               `json:"tcp,omitempty"`
}

// portRefusal is a time in which a localPort has no listener, since its dependency is down.
type portRefusal struct {
	holders int
	// release ends the reservation that keeps the port from being given to another socket.
	release func()
}

// localPorts keeps a listener on every port that a policy has ever named.
type localPorts struct {
	reserved []uint16
	state    statedir.Dir
	log      *slog.Logger
	changed  func()
	accept   func(*net.TCPListener, uint16)

	mu        sync.Mutex // guards the rest
	forwards  map[uint16]forward
	routes    map[uint16]routing.Local
	listeners map[uint16]*net.TCPListener
	failures  map[uint16]error
	refusals  map[uint16]*portRefusal
	retry     *time.Timer
	closed    bool
}

func newLocalPorts(options Options, log *slog.Logger, changed func(), accept func(*net.TCPListener, uint16)) *localPorts {
	l := &localPorts{
		reserved: options.ReservedPorts, state: statedir.Dir(options.StateDir), log: log, changed: changed, accept: accept,
		forwards: map[uint16]forward{}, listeners: map[uint16]*net.TCPListener{}, failures: map[uint16]error{},
		refusals: map[uint16]*portRefusal{},
	}
	var stored map[uint16]forward
	data, err := l.state.Load(forwardsFile)
	if err == nil {
		err = json.Unmarshal(data, &stored)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		log.Warn("cannot read which localPorts were open", "error", err)
	}
	maps.Copy(l.forwards, stored)
	return l
}

// assign gives the ports to the dependencies that name them, and returns where
// every port leads. listen then opens the new ones.
func (l *localPorts) assign(dependencies []*dependency.Dependency) map[uint16]routing.Local {
	l.mu.Lock()
	defer l.mu.Unlock()
	before := maps.Clone(l.forwards)
	routes := map[uint16]routing.Local{}
	for _, d := range dependencies {
		if spec := d.Spec(); spec.LocalPort != 0 && !slices.Contains(l.reserved, spec.LocalPort) {
			l.forwards[spec.LocalPort] = forward{Target: spec.Target, TLS: spec.TLS, TCP: spec.TCP}
			routes[spec.LocalPort] = routing.Local{Dependency: d, Endpoint: d.Target()}
		}
	}
	for port, f := range l.forwards {
		if _, named := routes[port]; named {
			continue
		}
		endpoint := dependency.Endpoint(f.Target, f.TLS, l.routes[port].Endpoint)
		if f.TCP {
			endpoint.Authority = "" // there is no Host to set
		}
		routes[port] = routing.Local{Endpoint: endpoint}
	}
	l.routes = routes
	if !reflect.DeepEqual(before, l.forwards) {
		if err := l.save(); err != nil {
			l.log.Warn("cannot record which localPorts are open", "error", err)
		}
	}
	return routes
}

func (l *localPorts) save() error {
	data, err := json.Marshal(l.forwards)
	if err != nil {
		return err
	}
	return l.state.Save(forwardsFile, data)
}

// listen opens the ports that are not open, and keeps trying those that fail.
func (l *localPorts) listen() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for port := range l.routes {
		if l.closed || l.listeners[port] != nil || l.refusals[port] != nil {
			continue
		}
		listener, err := sock.Listen(netip.AddrPortFrom(loopback, port).String())
		if err == nil {
			l.listeners[port] = listener
			delete(l.failures, port)
			go l.accept(listener, port)
			l.changed()
		} else if l.failures[port] == nil {
			l.failures[port] = err
			l.log.Error("cannot open a localPort", "port", port, "error", err)
		}
	}
	if l.retry != nil {
		l.retry.Stop()
	}
	if len(l.failures) > 0 && !l.closed {
		l.retry = time.AfterFunc(relistenAfter, l.listen)
	}
}

// refuse has the kernel refuse new connections to the port until allow is called, once.
// Those that are open go on.
func (l *localPorts) refuse(port uint16) (allow func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if listener := l.listeners[port]; listener != nil {
		_ = listener.Close()
		delete(l.listeners, port)
		l.refusals[port] = &portRefusal{release: sock.Reserve(netip.AddrPortFrom(loopback, port))}
	}
	refusal := l.refusals[port]
	if refusal == nil {
		return func() {} // the port is not the agent's
	}
	refusal.holders++
	return func() {
		defer l.listen()
		l.mu.Lock()
		defer l.mu.Unlock()
		refusal.holders--
		if refusal.holders == 0 {
			refusal.release()
			delete(l.refusals, port)
		}
	}
}

// holds reports whether the port is the agent's, even if it refuses connections for now.
func (l *localPorts) holds(port uint16) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.listeners[port] != nil || l.refusals[port] != nil
}

// problem gives cause and cure if a dependency's port is not open.
func (l *localPorts) problem(port uint16) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case slices.Contains(l.reserved, port):
		return fmt.Sprintf("localPort %d is skipped because a container of the pod declares it; choose another", port)
	case l.failures[port] != nil:
		return fmt.Sprintf("localPort %d cannot be opened (%v); choose another", port, l.failures[port])
	}
	return ""
}

func (l *localPorts) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	for _, listener := range l.listeners {
		_ = listener.Close()
	}
}
