package audit

import (
	"encoding/binary"
	"errors"
	"net/netip"
	"syscall"
	"time"
)

// socket is one row of the kernel's table of TCP sockets.
type socket struct {
	local, remote netip.AddrPort
	state         tcpState
	// cookie tells the socket from a later one with the same addresses and ports.
	cookie uint64
	// uid and inode are zero in timeWait, so the row does not say whose socket it was.
	// inode is also zero before a socket is accepted, and once it has been closed.
	uid, inode uint32
	// closedFor is how long the socket has been in timeWait.
	closedFor time.Duration
}

// tcpState is numbered as in Linux.
type tcpState uint8

const (
	established tcpState = 1
	finWait1    tcpState = 4
	finWait2    tcpState = 5
	timeWait    tcpState = 6
	closeWait   tcpState = 8
	listening   tcpState = 10
	closing     tcpState = 11
)

// connected are the states from the end of the handshake to timeWait.
var connected = []tcpState{established, finWait1, finWait2, closeWait, closing, timeWait}

// timeWaitLength is fixed in Linux.
const timeWaitLength = time.Minute

// The kernel answers with netlink(7) messages, each of which holds an inet_diag_msg of sock_diag(7).
const (
	headerLength = 16
	rowLength    = 72

	messageError = 2
	messageDone  = 3
	messageRow   = 20

	familyIPv4 = 2
	familyIPv6 = 10
)

var errMalformed = errors.New("the kernel's answer is malformed")

// parseRows visits the sockets in one datagram, and reports whether it was the last.
func parseRows(data []byte, visit func(socket)) (done bool, err error) {
	for len(data) > 0 {
		if len(data) < headerLength {
			return false, errMalformed
		}
		length := binary.NativeEndian.Uint32(data)
		if length < headerLength || uint64(length) > uint64(len(data)) {
			return false, errMalformed
		}
		body := data[headerLength:length]
		switch binary.NativeEndian.Uint16(data[4:]) {
		case messageDone, messageError:
			return true, parseOutcome(body)
		case messageRow:
			if len(body) < rowLength {
				return false, errMalformed
			}
			visit(parseRow(body))
		}
		data = data[min((int(length)+3)&^3, len(data)):]
	}
	return false, nil
}

// parseOutcome reads the negated error number that ends an answer.
func parseOutcome(body []byte) error {
	if len(body) < 4 {
		return errMalformed
	}
	code := int32(binary.NativeEndian.Uint32(body))
	if code < 0 {
		return syscall.Errno(-code)
	}
	return nil
}

func parseRow(row []byte) socket {
	address := func(ip, port []byte) netip.AddrPort {
		addr := netip.AddrFrom4([4]byte(ip))
		if row[0] == familyIPv6 {
			// The JVM, for one, reaches IPv4 addresses through IPv6 sockets.
			addr = netip.AddrFrom16([16]byte(ip)).Unmap()
		}
		return netip.AddrPortFrom(addr, binary.BigEndian.Uint16(port))
	}
	s := socket{
		state:  tcpState(row[1]),
		local:  address(row[8:], row[4:]),
		remote: address(row[24:], row[6:]),
		cookie: binary.NativeEndian.Uint64(row[44:]),
		uid:    binary.NativeEndian.Uint32(row[64:]),
		inode:  binary.NativeEndian.Uint32(row[68:]),
	}
	if s.state == timeWait {
		left := time.Duration(binary.NativeEndian.Uint32(row[52:])) * time.Millisecond
		s.closedFor = max(0, timeWaitLength-left)
	}
	return s
}
