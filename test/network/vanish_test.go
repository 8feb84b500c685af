//go:build e2e && linux

package network

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"flag"
	"io"
	"log/slog"
	"net"
	"os"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/breakwater-dev/breakwater/internal/agent"
	"github.com/breakwater-dev/breakwater/internal/agent/resolve"
	"github.com/breakwater-dev/breakwater/internal/agent/upstream"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/sendqueue"
	"github.com/breakwater-dev/breakwater/test/rig"
)

var maxSilence = flag.Duration("max-silence", 8*time.Second, "how long a host may be silent; 0 is the agent's own 50s")

func silence() time.Duration { return cmp.Or(*maxSilence, 50*time.Second) }

// noticedWithin is a minute for the agent's own limit.
func noticedWithin() time.Duration { return silence() + 10*time.Second }

// patience is how long a caller waits to be told. Direct, that only shows that nothing tells it.
func patience(mode rig.Mode) time.Duration {
	if mode == rig.Direct {
		return silence()
	}
	return noticedWithin()
}

// reach returns a connection that leads to the host.
func reach(t *testing.T, mode rig.Mode, h *host, protocol string) *net.TCPConn {
	t.Helper()
	addr := h.addr.String()
	if mode != rig.Direct {
		port := rig.FreePort(t)
		addr = port.Addr()
		a, err := agent.New(agent.Options{AdminListen: "127.0.0.1:0", MaxSilence: *maxSilence}, slog.New(slog.DiscardHandler))
		rig.Check(t, err)
		t.Cleanup(a.Close)
		policy := mode.Apply(rig.Policy{Dependencies: []rig.Dependency{{
			Host: h.addr.Addr().String(), Port: rig.Port(h.addr.Port()), LocalPort: port, Rules: []string{"protocol: " + protocol},
		}}})
		rendered, err := policy.Render(t.Context())
		rig.Check(t, err)
		doc, err := agentconfig.Decode(bytes.NewReader(rendered))
		rig.Check(t, err)
		a.Apply(doc)
	}
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", addr)
	rig.Check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn.(*net.TCPConn)
}

// connect returns both ends of a TCP connection to the host.
func connect(t *testing.T, mode rig.Mode, h *host) (caller, server *net.TCPConn) {
	t.Helper()
	caller = reach(t, mode, h, "TCP")
	server = h.accept()
	pass(t, caller, server)
	return caller, server
}

func pass(t *testing.T, from, to net.Conn) {
	t.Helper()
	_, err := from.Write([]byte{1})
	rig.Check(t, err)
	rig.Check(t, to.SetReadDeadline(time.Now().Add(noticedWithin())))
	_, err = to.Read(make([]byte, 1))
	rig.Check(t, err)
}

// flood is more than all buffers on the way take.
const flood = 32 * rig.MiB

// faults are the states in which a host may vanish. Each takes the caller's connection.
var faults = map[string]func(*testing.T, *host, net.Conn){
	"idle": func(_ *testing.T, h *host, _ net.Conn) { h.vanish() },
	"data unacknowledged": func(t *testing.T, h *host, conn net.Conn) {
		h.vanish()
		_, err := io.WriteString(conn, "query")
		rig.Check(t, err)
	},
	"data sent late": func(t *testing.T, h *host, conn net.Conn) {
		h.vanish()
		time.Sleep(silence() * 3 / 4)
		_, err := io.WriteString(conn, "query")
		rig.Check(t, err)
	},
	"window closed": func(_ *testing.T, h *host, conn net.Conn) {
		go func() { _, _ = io.Copy(conn, rig.Payload(flood)) }()
		time.Sleep(time.Second)
		h.vanish()
	},
}

func TestCallerLearnsOfAVanishedHost(t *testing.T) {
	t.Parallel()
	for name, fault := range faults {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rig.EachMode(t, func(t *testing.T, mode rig.Mode) {
				h := newHost(t)
				caller, _ := connect(t, mode, h)
				began := time.Now()
				fault(t, h, caller)
				rig.Check(t, caller.SetReadDeadline(began.Add(patience(mode))))
				_, err := caller.Read(make([]byte, 1))
				t.Logf("after %s: %v", time.Since(began).Round(time.Second/10), err)
				// A writer that is blocked may take the socket's error, and leave the reader none.
				reset := errors.Is(err, syscall.ECONNRESET) || name == "window closed" && errors.Is(err, io.EOF)
				rig.Equal(t, "whether the caller was reset", reset, mode != rig.Direct)
			})
		})
	}
}

func TestKeptAliveHTTPCallerLearnsOfAVanishedHost(t *testing.T) {
	t.Parallel()
	const request, response = "GET / HTTP/1.1\r\nHost: h\r\n\r\n", "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"
	rig.EachMode(t, func(t *testing.T, mode rig.Mode) {
		h := newHost(t)
		caller := reach(t, mode, h, "HTTP")
		_, err := io.WriteString(caller, request)
		rig.Check(t, err)
		server := h.accept()
		_, err = io.ReadFull(server, make([]byte, len(request)))
		rig.Check(t, err)
		_, err = io.WriteString(server, response)
		rig.Check(t, err)
		_, err = io.ReadFull(caller, make([]byte, len(response)))
		rig.Check(t, err)

		h.vanish()
		rig.Check(t, caller.SetReadDeadline(time.Now().Add(patience(mode))))
		_, err = caller.Read(make([]byte, 1))
		rig.Equal(t, "whether the caller was closed", errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET), mode != rig.Direct)
	})
}

func dial(t *testing.T, h *host) *net.TCPConn {
	t.Helper()
	dialer := upstream.Dialer{Resolver: resolve.New(nil), MaxSilence: *maxSilence}
	conn, err := dialer.Dial(context.Background(), time.Now().Add(rig.Patience), upstream.Endpoint{Host: h.addr.Addr().String(), Port: h.addr.Port()}, "")
	rig.Check(t, err)
	t.Cleanup(conn.Close)
	return conn.Standard().(*net.TCPConn)
}

func TestVanishedHostWakesPollersAndFailsEveryRead(t *testing.T) {
	t.Parallel()
	for name, fault := range faults {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := newHost(t)
			conn := dial(t, h)
			h.accept()
			poller, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
			rig.Check(t, err)
			defer unix.Close(poller)
			raw, err := conn.SyscallConn()
			rig.Check(t, err)
			rig.Check(t, raw.Control(func(fd uintptr) {
				err = unix.EpollCtl(poller, unix.EPOLL_CTL_ADD, int(fd), &unix.EpollEvent{Events: unix.EPOLLRDHUP | unix.EPOLLET})
			}))
			rig.Check(t, err)

			deadline := time.Now().Add(noticedWithin())
			fault(t, h, conn)
			events := make([]unix.EpollEvent, 1)
			for err = unix.EINTR; errors.Is(err, unix.EINTR); {
				_, err = unix.EpollWait(poller, events, int(max(time.Until(deadline), 0).Milliseconds()))
			}
			if events[0].Events&unix.EPOLLHUP == 0 {
				t.Fatalf("the poller got events %#x and error %v", events[0].Events, err)
			}
			rig.Check(t, conn.SetReadDeadline(time.Now().Add(rig.Patience)))
			for range 2 {
				_, err = conn.Read(make([]byte, 1))
				if err == nil || errors.Is(err, io.EOF) || errors.Is(err, os.ErrDeadlineExceeded) {
					t.Errorf("a read ended with %v", err)
				}
			}
		})
	}
}

func TestLiveHostIsNotGivenUp(t *testing.T) {
	t.Parallel()
	long := silence() * 3 / 2
	for name, episode := range map[string]func(t *testing.T, h *host, caller, server *net.TCPConn){
		"idle": func(*testing.T, *host, *net.TCPConn, *net.TCPConn) { time.Sleep(long) },
		"not reading": func(t *testing.T, _ *host, caller, server *net.TCPConn) {
			var sending sync.WaitGroup
			sending.Go(func() { _, _ = io.Copy(caller, rig.Payload(flood)) })
			time.Sleep(long)
			rig.Check(t, server.SetReadDeadline(time.Now().Add(rig.Patience)))
			_, err := io.CopyN(io.Discard, server, flood)
			rig.Check(t, err)
			sending.Wait()
		},
		"a short outage": func(t *testing.T, h *host, caller, _ *net.TCPConn) {
			h.vanish()
			_, err := caller.Write([]byte{1})
			rig.Check(t, err)
			time.Sleep(silence() / 4)
			h.appear()
			time.Sleep(silence())
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rig.EachMode(t, func(t *testing.T, mode rig.Mode) {
				h := newHost(t)
				caller, server := connect(t, mode, h)
				episode(t, h, caller, server)
				pass(t, server, caller)
			})
		})
	}
}

func TestAnswerThatHasArrivedOutlivesItsHost(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	conn := dial(t, h)
	server := h.accept()
	_, err := io.WriteString(server, "answer")
	rig.Check(t, errors.Join(err, server.CloseWrite()))
	time.Sleep(time.Second / 4)
	h.vanish()
	time.Sleep(silence() * 5 / 4)
	answer, err := io.ReadAll(conn)
	rig.Check(t, err)
	rig.Equal(t, "what was read", string(answer), "answer")
}

// Each look at an upload's progress has a keepalive probe sent, and nine that go
// unanswered end a connection.
func TestWatchingAnUploadDoesNotHastenTheEnd(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	conn := dial(t, h)
	server := h.accept()
	raw, err := conn.SyscallConn()
	rig.Check(t, err)
	h.vanish()
	for range 30 {
		sendqueue.Backlog(raw)
		time.Sleep(time.Second / 10)
	}
	h.appear()
	pass(t, conn, server)
}
