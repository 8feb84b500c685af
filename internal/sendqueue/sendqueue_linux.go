package sendqueue

import (
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

func unacknowledged(fd int) int64 {
	bytes, _ := unix.IoctlGetUint32(fd, unix.SIOCOUTQ)
	return int64(bytes)
}

// peerWindow returns the peer's last receive window, or zero before Linux 5.4.
func peerWindow(fd int) int64 {
	info, err := unix.GetsockoptTCPInfo(fd, unix.IPPROTO_TCP, unix.TCP_INFO)
	if err != nil {
		return 0
	}
	return int64(info.Snd_wnd)
}

// probeWindow has the kernel send a keepalive probe, whose acknowledgement carries the
// peer's window, if the connection has been quiet for a second. It does so by
// shortening the keepalive's idle time until the kernel's timer has run.
func probeWindow(conn syscall.RawConn) {
	const (
		shortest    = 1 // second
		restoreWait = 50 * time.Millisecond
	)
	_ = conn.Control(func(fd uintptr) {
		usual, _ := unix.GetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_KEEPIDLE)
		if usual <= shortest {
			return // an earlier probe has yet to restore it
		}
		info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO)
		if err != nil || info.Probes > 0 {
			return // a few unanswered probes end the connection, however fast they were sent
		}
		setKeepaliveIdle(fd, shortest)
		time.AfterFunc(restoreWait, func() {
			_ = conn.Control(func(fd uintptr) { setKeepaliveIdle(fd, usual) })
		})
	})
}

func setKeepaliveIdle(fd uintptr, seconds int) {
	_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_KEEPIDLE, seconds)
}
