// Package sendqueue asks the kernel how far a TCP peer has come with what was written
// to it. Socket buffers take megabytes at once, so a write that has returned says
// nothing of that. Only Linux tells: elsewhere all counts are zero.
package sendqueue

import (
	"math"
	"syscall"
)

// Unacknowledged returns how many written bytes the peer's kernel has yet to take.
func Unacknowledged(conn syscall.RawConn) (bytes int64) {
	_ = conn.Control(func(fd uintptr) { bytes = unacknowledged(int(fd)) })
	return bytes
}

// Backlog returns Unacknowledged less the room that the peer offers, and may be
// negative. So it also falls while the peer reads what its kernel has already taken.
//
// A peer does not announce more room unless it had little. Backlog therefore has it
// asked, and the answer shows in a later call. That works about once a second, and
// only on a connection with keepalive, which is Go's default.
func Backlog(conn syscall.RawConn) (bytes int64) {
	bytes = math.MaxInt64 // if the socket is closed, which must not pass for progress
	_ = conn.Control(func(fd uintptr) { bytes = unacknowledged(int(fd)) - peerWindow(int(fd)) })
	probeWindow(conn)
	return bytes
}
