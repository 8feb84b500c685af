//go:build !linux

package sock

import "time"

// Only Linux tells what a peer has acknowledged. Elsewhere keepalive works alone.

func limitBackoff(uintptr, time.Duration) {}

func resetIfVanished(uintptr, time.Duration) (silence time.Duration, open bool) { return 0, false }
