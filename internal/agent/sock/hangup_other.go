//go:build !linux

package sock

import (
	"maps"
	"sync"
	"time"
)

// Elsewhere the agent runs only for development, so it simply polls.
var startPolling = sync.OnceFunc(func() {
	go func() {
		for range time.Tick(20 * time.Millisecond) {
			pollWatched()
		}
	}()
})

func watch(int, int32, bool) { startPolling() }

func pollWatched() {
	watched.Lock()
	conns := maps.Clone(watched.conns)
	watched.Unlock()
	for id, w := range conns {
		var events int16
		_ = w.conn.raw.Control(func(fd uintptr) { events = poll(fd, pollIn|pollPeerFinished) })
		if events&(pollPeerFinished|pollReset) != 0 {
			reportHangup(id, events&pollReset != 0)
		}
	}
}
