package audit

import (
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
	// Both leave out a diverted connection whose two ends could be paired.
	open, diverted count
	// closed says that one has closed since the last scan.
	closed bool
	// relayed says that the app reached it through the proxy port, by a name that no policy has.
	relayed bool
}

// scanner finds the app's outbound connections in the socket table.
type scanner struct {
	readTable func(visit func(socket), states ...tcpState) error
	ownInodes func() (map[uint32]bool, error)
	carried   *carried
	uid       uint32
	apiServer netip.AddrPort

	// began and ended are the times of the last scan, and rows the size of its table.
	began, ended time.Time
	rows         int
	// served holds the ports that had a listener, or connections that one had accepted.
	served map[uint16]bool
	// open holds the cookies of the app's connections at the last scan.
	open map[uint64]bool
}

// candidate is an outbound socket that the agent has not claimed.
type candidate struct {
	flow
	closed     bool
	uid, inode uint32
	cookie     uint64
}

// scan returns the app's use of each destination.
func (s *scanner) scan() (map[netip.AddrPort]use, error) {
	began := time.Now()
	diversions := s.carried.openDiversions()
	uses := map[netip.AddrPort]use{}
	for f := range diversions {
		uses[f.destination()] = use{}
	}
	candidates, err := s.candidates(diversions)
	if err == nil {
		candidates, err = s.withoutOwn(candidates)
	}
	relayed, overflowed := s.carried.sweep()
	if err != nil {
		return nil, err
	}

	for to := range relayed {
		if !s.exempt(to) {
			uses[to] = use{relayed: true}
		}
	}
	for f, since := range diversions {
		u := uses[f.destination()]
		u.diverted = u.diverted.plusOne(since.Before(s.ended))
		uses[f.destination()] = u
	}
	open := make(map[uint64]bool, len(s.open))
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
			u.open = u.open.plusOne(s.open[c.cookie])
			open[c.cookie] = true
		}
		uses[to] = u
	}
	s.open = open
	s.began = began
	s.ended = time.Now()
	return uses, nil
}

// candidates leaves out inbound connections, a mesh's, and those that the agent is known to have made.
// It also leaves out a socket that pairs with one of diversions, and deletes that from the map.
func (s *scanner) candidates(diversions map[flow]time.Time) ([]candidate, error) {
	candidates := make([]candidate, 0, len(s.open))
	served := map[uint16]bool{}
	// unheld are the source ports of diverted connections that the agent has yet to accept, or has closed.
	unheld := map[uint16]bool{}
	s.rows = 0
	lastScan := time.Since(s.began)
	err := s.readTable(func(row socket) {
		s.rows++
		if row.local.Port() == agentconfig.CapturePort && row.inode == 0 && row.state != timeWait {
			unheld[row.remote.Port()] = true
		}
		// A server that shuts down closes its listener long before its connections.
		if s.served[row.local.Port()] {
			served[row.local.Port()] = true
			return
		}
		c := candidate{flow: flowOf(row.local, row.remote), closed: row.state == timeWait, uid: row.uid, inode: row.inode, cookie: row.cookie}
		_, diverted := diversions[c.flow]
		switch {
		case row.local.Addr().IsLoopback() || row.local.Addr() == row.remote.Addr() || s.exempt(row.remote):
		case diverted && !c.closed && row.uid != s.uid:
			delete(diversions, c.flow)
		case (row.state != established || row.uid == s.uid) && s.carried.claims(c.flow):
			// Every state is read so that the agent's dial is remembered until it has left the table.
		case row.state == established, c.closed && row.closedFor <= lastScan && !s.carried.abandoned(c.flow):
			candidates = append(candidates, c)
		}
	}, connected...)
	if err != nil {
		return nil, err
	}

	// Listeners are read last, so that none is missed whose connections were seen.
	var meshUIDs []uint32
	err = s.readTable(func(row socket) {
		served[row.local.Port()] = true
		if slices.Contains(meshPorts, row.local.Port()) {
			meshUIDs = append(meshUIDs, row.uid)
		}
	}, listening)
	s.served = served
	return slices.DeleteFunc(candidates, func(c candidate) bool {
		// A closed socket has no owner, so it could be the mesh's.
		ofMesh := slices.Contains(meshUIDs, c.uid) || c.closed && len(meshUIDs) > 0
		return ofMesh || served[c.source] || unheld[c.source] && !s.open[c.cookie]
	}), err
}

func (s *scanner) exempt(to netip.AddrPort) bool {
	return to == s.apiServer || to.Port() == dnsPort ||
		slices.ContainsFunc(neverCaptured, func(p netip.Prefix) bool { return p.Contains(to.Addr()) })
}

// withoutOwn drops the agent's connections that its dialer has not recorded: those to the operator
// and to a broker, and dials that were only just made. The app may have the agent's UID, so it
// goes by the agent's descriptors.
func (s *scanner) withoutOwn(candidates []candidate) ([]candidate, error) {
	inDoubt := func(c candidate) bool { return !c.closed && c.uid == s.uid && !s.open[c.cookie] }
	if !slices.ContainsFunc(candidates, inDoubt) {
		return candidates, nil
	}
	own, err := s.ownInodes()
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(candidates, func(c candidate) bool {
		if !inDoubt(c) {
			return false
		}
		claimed := s.carried.claims(c.flow)
		if !claimed && own[c.inode] {
			s.carried.addDial(c.flow, false)
		}
		return claimed || own[c.inode]
	}), nil
}
