package audit

import (
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/breakwater-dev/breakwater/internal/agentconfig"
)

const dnsPort = 53

// meshPorts are where the proxies of Istio, Kuma and Consul, and that of Linkerd, take a pod's
// outbound connections. Whoever listens there is the mesh.
var meshPorts = []uint16{15001, 4140}

var neverCaptured = agentconfig.NeverCaptured()

// count counts open connections.
type count struct {
	// lasting are those of all that were open at the last scan too.
	all, lasting int
}

func (c count) plusOne(lasting bool) count {
	c.all++
	if lasting {
		c.lasting++
	}
	return c
}

// use is what one scan saw of the app's connections to one destination.
type use struct {
	// open counts the app's sockets, and diverted those of them that end at the agent.
	open, diverted count
	// closed says that one has closed since the last scan.
	closed bool
}

// scanner finds the app's outbound connections in the socket table.
type scanner struct {
	readTable func(visit func(socket), states ...tcpState) error
	carried   *carried
	uid       uint32
	apiServer netip.AddrPort

	// began and ended are the times of the last scan, and rows the size of its table.
	began, ended time.Time
	rows         int
	// served holds the ports that had a listener, or connections that one had accepted.
	served map[uint16]bool
	// open holds the app's connections at the last scan.
	open map[flow]struct{}
}

// candidate is an outbound socket that the agent has not claimed.
type candidate struct {
	flow
	// inode is zero unless the socket has the agent's UID, which the app may share.
	inode  uint32
	closed bool
}

// scan returns the app's use of each destination.
func (s *scanner) scan() (map[netip.AddrPort]use, error) {
	began := time.Now()
	diverted := s.carried.countDiversions(s.ended)
	candidates, err := s.candidates()
	if err == nil {
		candidates, err = s.withoutOwn(candidates)
	}
	relayed, overflowed := s.carried.sweep()
	if err != nil {
		return nil, err
	}

	uses := map[netip.AddrPort]use{}
	for to := range relayed {
		if !s.exempt(to) {
			uses[to] = use{}
		}
	}
	open := make(map[flow]struct{}, len(s.open))
	trustClosed := began.Sub(overflowed) > timeWaitLength
	for _, c := range candidates {
		if c.closed && !trustClosed {
			continue
		}
		to := c.destination()
		u := uses[to]
		if c.closed {
			u.closed = true
		} else {
			_, lasting := s.open[c.flow]
			u.open = u.open.plusOne(lasting)
			open[c.flow] = struct{}{}
		}
		u.diverted = diverted[to]
		uses[to] = u
	}
	s.open = open
	s.began = began
	s.ended = time.Now()
	return uses, nil
}

func (s *scanner) candidates() ([]candidate, error) {
	served := map[uint16]bool{}
	var meshUIDs []uint32
	err := s.readTable(func(row socket) {
		served[row.local.Port()] = true
		if slices.Contains(meshPorts, row.local.Port()) {
			meshUIDs = append(meshUIDs, row.uid)
		}
	}, listening)
	if err != nil {
		return nil, err
	}

	candidates := make([]candidate, 0, len(s.open))
	sinceLastScan := time.Since(s.began)
	maps.Copy(s.served, served)
	s.rows = 0
	err = s.readTable(func(row socket) {
		s.rows++
		// A server that shuts down closes its listener long before its connections.
		if s.served[row.local.Port()] {
			served[row.local.Port()] = true
			return
		}
		withinPod := row.local.Addr().IsLoopback() || row.local.Addr() == row.remote.Addr()
		c := candidate{flow: flowOf(row.local, row.remote), closed: row.state == timeWait}
		switch {
		case withinPod || s.exempt(row.remote):
			return
		case (row.state != established || row.uid == s.uid) && s.carried.claims(c.flow):
			return
		case row.state != established && !c.closed:
			return // it carries no more calls, and is read only so that the agent's dial is remembered
		case c.closed && (row.closedFor > sinceLastScan || len(meshUIDs) > 0):
			return // it has been counted, or it may be the mesh's
		case c.closed:
		case slices.Contains(meshUIDs, row.uid):
			return
		case row.uid == s.uid:
			c.inode = row.inode
		}
		candidates = append(candidates, c)
	}, connected...)
	s.served = served
	return candidates, err
}

func (s *scanner) exempt(to netip.AddrPort) bool {
	return to == s.apiServer || to.Port() == dnsPort ||
		slices.ContainsFunc(neverCaptured, func(p netip.Prefix) bool { return p.Contains(to.Addr()) })
}

// withoutOwn drops the agent's connections that its dialer has not recorded: those to the operator
// and to a broker, and dials that were only just made.
func (s *scanner) withoutOwn(candidates []candidate) ([]candidate, error) {
	inDoubt := func(c candidate) bool {
		_, known := s.open[c.flow]
		return c.inode != 0 && !known
	}
	var own map[uint32]bool
	if slices.ContainsFunc(candidates, inDoubt) {
		var err error
		own, err = ownInodes()
		if err != nil {
			return nil, err
		}
	}
	return slices.DeleteFunc(candidates, func(c candidate) bool {
		if c.inode == 0 {
			return false
		}
		claimed := s.carried.claims(c.flow)
		if !claimed && own[c.inode] {
			s.carried.addDial(c.flow, false)
		}
		return claimed || own[c.inode]
	}), nil
}
