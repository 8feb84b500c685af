package capture

import (
	"errors"
	"net"
	"net/netip"
	"slices"
	"syscall"

	"github.com/breakwater-dev/breakwater/internal/agent/sock"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
)

var (
	loopback4 = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	// leaseAddress is where lease datagrams are sent. They never arrive.
	leaseAddress = netip.AddrPortFrom(loopback4, agentconfig.CapturePort)

	errNotLeased = errors.New("the capture rules did not accept a lease")
)

// sockets are all that a Capturer keeps open, and all on loopback.
type sockets struct {
	capture, canary []*net.TCPListener
	ipv6            bool
	leases          *net.UDPConn
}

func openSockets() (*sockets, error) {
	if errUnsupported != nil {
		return nil, errUnsupported
	}
	leases, err := net.ListenUDP("udp4", net.UDPAddrFromAddrPort(netip.AddrPortFrom(loopback4, 0)))
	if err != nil {
		return nil, err
	}
	s := &sockets{leases: leases}
	if err = s.listen(loopback4); err == nil {
		err = s.listen(netip.IPv6Loopback())
		s.ipv6 = err == nil
		if errors.Is(err, syscall.EADDRNOTAVAIL) || errors.Is(err, syscall.EAFNOSUPPORT) {
			err = nil // IPv6 is switched off
		}
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *sockets) listen(addr netip.Addr) error {
	for port, listeners := range map[uint16]*[]*net.TCPListener{
		agentconfig.CapturePort: &s.capture,
		agentconfig.CanaryPort:  &s.canary,
	} {
		listener, err := sock.Listen(netip.AddrPortFrom(addr, port).String())
		if err != nil {
			return err
		}
		*listeners = append(*listeners, listener)
	}
	return nil
}

// send edits a set. The rule that makes the edit then drops the datagram, which
// the kernel reports as EPERM; so a datagram that is sent has failed.
func (s *sockets) send(v verb, leases ...lease) error {
	var room [slotsOffset + batchSize*slotLength]byte
	_, err := s.leases.WriteToUDPAddrPort(appendPayload(room[:0], v, leases), leaseAddress)
	switch {
	case err == nil:
		return errNotLeased
	case errors.Is(err, syscall.EPERM):
		return nil
	}
	return err
}

func (s *sockets) close() {
	for _, listener := range slices.Concat(s.capture, s.canary) {
		listener.Close()
	}
	s.leases.Close()
}
