package sock

import (
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// tcpRTOMaxMS is TCP_RTO_MAX_MS, which Linux has since 6.15.
	tcpRTOMaxMS = 44
	// minUnanswered is how many probes or retransmissions in a row must have had no
	// answer. One may be lost, or still on its way.
	minUnanswered = 2
)

// limitBackoff bounds the pause between retransmissions, and between the probes of a
// closed window. Where the kernel cannot, it grows to two minutes.
func limitBackoff(fd uintptr, pause time.Duration) {
	_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, tcpRTOMaxMS, int(max(pause, time.Second).Milliseconds()))
}

// resetIfVanished returns for how long nothing has come from the peer's host, and whether
// the connection is still open.
func resetIfVanished(fd uintptr, maxSilence time.Duration) (silence time.Duration, open bool) {
	info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO)
	if err != nil || info.State == unix.BPF_TCP_CLOSE {
		return 0, false
	}
	silence = time.Duration(min(info.Last_ack_recv, info.Last_data_recv)) * time.Millisecond
	if silence < maxSilence || max(info.Probes, info.Retransmits) < minUnanswered {
		return silence, true
	}
	// A reset discards what has arrived, which may be a whole answer that a slow caller
	// has yet to read. With nothing to send, such a connection can be left to keepalive.
	unread, _ := unix.IoctlGetUint32(int(fd), unix.SIOCINQ)
	if info.Unacked == 0 && info.Notsent_bytes == 0 && (unread > 0 || info.State == unix.BPF_TCP_CLOSE_WAIT) {
		return silence, true
	}

	// Connecting to AF_UNSPEC dissolves the connection and keeps the descriptor. Reads and
	// writes fail from then on, and pollers are woken with EPOLLERR and EPOLLHUP.
	nowhere := unix.RawSockaddr{Family: unix.AF_UNSPEC}
	_, _, errno := syscall.Syscall(unix.SYS_CONNECT, fd, uintptr(unsafe.Pointer(&nowhere)), unsafe.Sizeof(nowhere))
	return silence, errno != 0
}
