package sendqueue

import (
	"io"
	"math"
	"net"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, ok func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !ok(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("waited in vain for", what)
		}
	}
}

func TestBacklogFallsAsThePeerReadsWhatItsKernelHasTaken(t *testing.T) {
	fixedBuffer := net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) error {
		return raw.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_RCVBUF, 200<<10) })
	}}
	listener, err := fixedBuffer.Listen(t.Context(), "tcp", "127.0.0.1:0")
	check(t, err)
	defer listener.Close()
	conn, err := (&net.Dialer{KeepAlive: time.Hour}).Dial("tcp", listener.Addr().String())
	check(t, err)
	defer conn.Close()
	peer, err := listener.Accept()
	check(t, err)
	defer peer.Close()
	raw, err := conn.(*net.TCPConn).SyscallConn()
	check(t, err)
	keepaliveIdle := func() (seconds int) {
		check(t, raw.Control(func(fd uintptr) { seconds, _ = unix.GetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_KEEPIDLE) }))
		return seconds
	}
	usual := keepaliveIdle()

	// The peer is left with so much room that it announces no more by itself.
	const warmUp, size = 4 << 20, 200 << 10
	go func() { _, _ = conn.Write(make([]byte, warmUp)) }()
	_, err = io.CopyN(io.Discard, peer, warmUp)
	check(t, err)
	_, err = conn.Write(make([]byte, size))
	check(t, err)
	eventually(t, "the peer's kernel to take it all", func() bool { return Unacknowledged(raw) == 0 })
	before := Backlog(raw)
	_, err = io.CopyN(io.Discard, peer, size)
	check(t, err)
	eventually(t, "the backlog to fall", func() bool { return Backlog(raw) < before })
	eventually(t, "the keepalive to be as it was", func() bool { return keepaliveIdle() == usual })

	conn.Close()
	if got := Backlog(raw); got != math.MaxInt64 {
		t.Errorf("a closed socket has a backlog of %d", got)
	}
}
