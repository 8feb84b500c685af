package sock

import (
	"cmp"
	"math"
	"net"
	"time"
)

// defaultMaxSilence leaves room within a minute for the check that follows it.
const defaultMaxSilence = 50 * time.Second

// DetectVanishedPeer has the connection fail, as after a reset, once the peer's host has
// acknowledged nothing for maxSilence although it was asked. Zero means 50 s. It must be
// called before the connection is shared.
//
// Keepalive alone does not run while data is unacknowledged, and then Linux takes about
// 15 minutes. TCP_USER_TIMEOUT would shorten that, but it also ends the connection to a
// live peer that only does not read. So the agent looks at the kernel's counters itself.
func (c *Conn) DetectVanishedPeer(maxSilence time.Duration) {
	maxSilence = cmp.Or(maxSilence, defaultMaxSilence)
	step := maxSilence / 10
	var tuned bool
	c.liveness = time.AfterFunc(math.MaxInt64, func() {
		if !tuned { // only now, so that a short connection does not pay for it
			tuned = true
			// By itself this ends an idle connection two steps after maxSilence.
			_ = c.tcp.SetKeepAliveConfig(net.KeepAliveConfig{Enable: true, Idle: 3 * step, Interval: step, Count: 9})
			_ = c.raw.Control(func(fd uintptr) { limitBackoff(fd, 2*step) })
		}
		var (
			silence time.Duration
			open    bool
		)
		_ = c.raw.Control(func(fd uintptr) { silence, open = resetIfVanished(fd, maxSilence) })
		if open {
			c.liveness.Reset(max(maxSilence-silence, step/2))
		}
	})
	c.liveness.Reset(2 * step)
}
