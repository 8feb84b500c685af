package audit

import (
	"net/netip"
	"sync"
	"time"
)

// flow identifies an outbound connection. It holds no pointer, since there may be tens of thousands.
type flow struct {
	to           [16]byte
	port, source uint16
}

func flowOf(local, remote netip.AddrPort) flow {
	return flow{to: remote.Addr().As16(), port: remote.Port(), source: local.Port()}
}

func (f flow) destination() netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom16(f.to).Unmap(), f.port)
}

// maxDials bounds the memory of an agent that dials very fast. Beyond it the scan finds the
// agent's open sockets by their descriptors, and takes no notice of closed ones.
const maxDials = 1 << 16

// carried records the connections that the agent takes part in, which the socket table cannot
// tell from the app's direct ones. It is safe for concurrent use.
type carried struct {
	mu    sync.Mutex
	dials map[flow]dial
	// overflowed is when a dial last went unrecorded.
	overflowed time.Time
	diversions map[*diversion]struct{}
	// relayed holds where the agent has relayed to since the last sweep.
	relayed map[netip.AddrPort]bool
}

// dial is a connection that the agent made.
type dial struct {
	// relayed says that it was for the app's call to something that no policy names.
	relayed bool
	// current says that it was made or seen since the last sweep.
	current bool
}

// diversion is an open connection that capture brought to the agent. Its source port is the
// app's, unless NAT had to change it because two connections would have shared one.
type diversion struct {
	flow
	since time.Time
}

func newCarried() *carried {
	return &carried{dials: map[flow]dial{}, diversions: map[*diversion]struct{}{}, relayed: map[netip.AddrPort]bool{}}
}

func (c *carried) addDial(f flow, relayed bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.dials) >= maxDials {
		c.overflowed = time.Now()
		return
	}
	c.dials[f] = dial{relayed: relayed, current: true}
	if relayed {
		c.relayed[f.destination()] = true
	}
}

// claims reports whether the agent made a connection that is in the table.
func (c *carried) claims(f flow) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	d, ok := c.dials[f]
	if ok && !d.current {
		c.dials[f] = dial{relayed: d.relayed, current: true}
		if d.relayed {
			c.relayed[f.destination()] = true
		}
	}
	return ok
}

// abandoned reports whether the agent has lately given up a dial to f's destination. The
// kernel may have completed it all the same, from a port that the agent never learnt.
func (c *carried) abandoned(f flow) bool {
	f.source = 0
	c.mu.Lock()
	defer c.mu.Unlock()
	_, ok := c.dials[f]
	return ok
}

// sweep forgets the dials that have left the table. It returns where the agent has relayed to,
// and when it last failed to record a dial.
func (c *carried) sweep() (relayed map[netip.AddrPort]bool, overflowed time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for f, d := range c.dials {
		if d.current {
			c.dials[f] = dial{relayed: d.relayed}
		} else {
			delete(c.dials, f)
		}
	}
	if len(c.dials) == 0 {
		c.dials = map[flow]dial{} // a map never shrinks
	}
	relayed = c.relayed
	c.relayed = map[netip.AddrPort]bool{}
	return relayed, c.overflowed
}

func (c *carried) addDiversion(f flow) (remove func()) {
	d := &diversion{flow: f, since: time.Now()}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.diversions[d] = struct{}{}
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.diversions, d)
	}
}

// openDiversions returns when each open one began.
func (c *carried) openDiversions() map[flow]time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	open := make(map[flow]time.Time, len(c.diversions))
	for d := range c.diversions {
		open[d.flow] = d.since
	}
	return open
}
