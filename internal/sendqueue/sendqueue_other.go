//go:build !linux

package sendqueue

import "syscall"

func unacknowledged(int) int64 { return 0 }

func peerWindow(int) int64 { return 0 }

func probeWindow(syscall.RawConn) {}
