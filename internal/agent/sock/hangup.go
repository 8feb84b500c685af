package sock

import (
	"errors"
	"sync"

	"golang.org/x/sys/unix"
)

const pollIn = unix.POLLIN

// watched holds the connections that have an OnHangup function, by their watchID.
var watched struct {
	sync.Mutex
	conns  map[int32]watcher
	lastID int32
}

type watcher struct {
	conn   *Conn
	hungUp func(reset bool)
}

// OnHangup has hungUp called when the peer finishes sending, and when it resets the
// connection, also if it has done so already. It replaces any earlier function, and
// lasts until Close.
//
// It consumes nothing and does not count as a read. One goroutine watches all
// connections, so hungUp must not block. It may be told of one event twice.
func (c *Conn) OnHangup(hungUp func(reset bool)) {
	watched.Lock()
	defer watched.Unlock()
	again := c.watchID.Load() != 0
	for c.watchID.Load() == 0 {
		watched.lastID++
		if watched.conns[watched.lastID].conn == nil {
			c.watchID.Store(watched.lastID)
		}
	}
	id := c.watchID.Load()
	if watched.conns == nil {
		watched.conns = map[int32]watcher{}
	}
	// Control fails only if the connection is closed, and then there is nothing to watch.
	_ = c.raw.Control(func(fd uintptr) {
		watched.conns[id] = watcher{c, hungUp}
		watch(int(fd), id, again)
	})
}

func (c *Conn) stopWatching() {
	if id := c.watchID.Swap(0); id != 0 {
		watched.Lock()
		defer watched.Unlock()
		delete(watched.conns, id)
	}
}

func reportHangup(id int32, reset bool) {
	watched.Lock()
	w := watched.conns[id]
	watched.Unlock()
	if w.conn != nil {
		w.hungUp(reset)
	}
}

// WasReset reports, without waiting, whether the peer has reset the connection.
func (c *Conn) WasReset() (reset bool) {
	_ = c.raw.Control(func(fd uintptr) { reset = poll(fd, 0)&pollReset != 0 })
	return reset
}

// AwaitHangup waits, consuming nothing, until the peer has finished sending or
// has reset the connection, and reports which. With onlyReset it waits for the
// latter alone. It counts as a read, and obeys the read deadline.
func (c *Conn) AwaitHangup(onlyReset bool) (reset bool, err error) {
	err = c.raw.Read(func(fd uintptr) bool {
		events := poll(fd, pollPeerFinished)
		reset = events&pollReset != 0
		return reset || events != 0 && !onlyReset
	})
	return reset, err
}

// poll returns which of events, or of those always reported, hold now.
func poll(fd uintptr, events int16) int16 {
	fds := []unix.PollFd{{Fd: int32(fd), Events: events}}
	for {
		if _, err := unix.Poll(fds, 0); !errors.Is(err, unix.EINTR) {
			return fds[0].Revents
		}
	}
}
