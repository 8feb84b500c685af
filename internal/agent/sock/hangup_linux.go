package sock

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// hangups is an epoll set that reports nothing but hang-ups, so traffic does not wake it.
// It is nil until it is needed, and guarded by watched.
var hangups *epollSet

type epollSet struct{ fd int }

// watch adds a socket to the set, which it leaves when it is closed. That fails only if
// the kernel is out of memory or descriptors. The next read then finds the hang-up.
func watch(socket int, id int32, again bool) {
	if hangups == nil {
		fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
		if err != nil {
			return
		}
		hangups = &epollSet{fd}
		go hangups.run()
	}
	operation := unix.EPOLL_CTL_ADD
	if again {
		operation = unix.EPOLL_CTL_MOD // which reports anew what has happened
	}
	_ = unix.EpollCtl(hangups.fd, operation, socket, &unix.EpollEvent{Events: unix.EPOLLRDHUP | unix.EPOLLET, Fd: id})
}

// run waits in Go's own poller, so that it holds no thread.
func (s *epollSet) run() {
	_ = unix.SetNonblock(s.fd, true) // which is how os.NewFile knows to poll it
	raw, _ := os.NewFile(uintptr(s.fd), "hangups").SyscallConn()
	events := make([]unix.EpollEvent, 64)
	_ = raw.Read(func(uintptr) bool {
		for {
			n, err := unix.EpollWait(s.fd, events, 0)
			for _, event := range events[:max(n, 0)] {
				reportHangup(event.Fd, event.Events&pollReset != 0)
			}
			if n < len(events) && !errors.Is(err, unix.EINTR) {
				return false
			}
		}
	})
}
