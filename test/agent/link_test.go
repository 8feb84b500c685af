package agent_test

import (
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/breakwater-dev/breakwater/test/rig"
)

// link is the network in front of an upstream. It has a round-trip time and no limit on bandwidth.
type link struct {
	Port   rig.Port
	t      testing.TB
	delay  time.Duration // in each direction
	frozen atomic.Bool
}

func newLink(t testing.TB, upstream rig.Port, roundTrip time.Duration) *link {
	t.Helper()
	listener, port := rig.Listen(t, 0)
	l := &link{Port: port, t: t, delay: roundTrip / 2}
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := upstream.Dial()
			if err != nil {
				_ = near.Close()
				continue
			}
			go l.carry(near, far)
			go l.carry(far, near)
		}
	}()
	return l
}

// freeze makes the upstream look like a stopped process: TCP acknowledges bytes, and nothing answers.
func (l *link) freeze() { l.frozen.Store(true) }

// carry copies one direction, and closes to when from has ended.
func (l *link) carry(from, to net.Conn) {
	type packet struct {
		data []byte
		due  time.Time
	}
	packets := make(chan packet, 4096)
	go func() {
		defer close(packets)
		buffer := make([]byte, 256*rig.KiB)
		for {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			packets <- packet{append([]byte(nil), buffer[:n]...), time.Now().Add(l.delay)}
		}
	}()
	defer to.Close()
	for p := range packets {
		time.Sleep(time.Until(p.due))
		if l.frozen.Load() {
			<-l.t.Context().Done()
			return
		}
		_, _ = to.Write(p.data) // the other direction finds a broken connection
	}
}
