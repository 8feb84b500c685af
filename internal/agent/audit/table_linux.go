package audit

import (
	"encoding/binary"
	"errors"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

const (
	requestLength = headerLength + 56
	// datagramLength is the most that the kernel sends at once.
	datagramLength = 32 << 10
)

// readTable visits the TCP sockets of this network namespace that are in one of the states.
// It asks sock_diag, which needs no privilege and, unlike /proc/net/tcp, formats no text.
func readTable(visit func(socket), states ...tcpState) error {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	var buffer [datagramLength]byte
	for _, family := range []byte{familyIPv4, familyIPv6} {
		err := unix.Sendto(fd, request(family, states), 0, &unix.SockaddrNetlink{Family: unix.AF_NETLINK})
		if err == nil {
			err = readAnswer(fd, buffer[:], visit)
		}
		withoutIPv6 := family == familyIPv6 && errors.Is(err, unix.ENOENT)
		if err != nil && !withoutIPv6 {
			return err
		}
	}
	return nil
}

// request is a netlink header and an inet_diag_req_v2.
func request(family byte, states []tcpState) []byte {
	var mask uint32
	for _, state := range states {
		mask |= 1 << state
	}
	message := make([]byte, requestLength)
	binary.NativeEndian.PutUint32(message, requestLength)
	binary.NativeEndian.PutUint16(message[4:], unix.SOCK_DIAG_BY_FAMILY)
	binary.NativeEndian.PutUint16(message[6:], unix.NLM_F_REQUEST|unix.NLM_F_DUMP)
	message[headerLength] = family
	message[headerLength+1] = unix.IPPROTO_TCP
	binary.NativeEndian.PutUint32(message[headerLength+4:], mask)
	return message
}

func readAnswer(fd int, buffer []byte, visit func(socket)) error {
	for {
		// The kernel writes each datagram while the one before is read, so there is no wait.
		n, _, err := unix.Recvfrom(fd, buffer, unix.MSG_DONTWAIT)
		if err != nil {
			return err
		}
		done, err := parseRows(buffer[:n], visit)
		if done || err != nil {
			return err
		}
		if n > len(buffer)/2 {
			time.Sleep(time.Millisecond) // the agent may have one thread, and calls come first
		}
	}
}

// ownInodes returns the inodes of the sockets that this process has open.
func ownInodes() (map[uint32]bool, error) {
	dir, err := os.Open("/proc/self/fd")
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	inodes := map[uint32]bool{}
	for _, name := range names {
		fd, _ := strconv.Atoi(name) // every name there is a number
		var stat unix.Stat_t
		if unix.Fstat(fd, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFSOCK {
			inodes[uint32(stat.Ino)] = true
		}
	}
	return inodes, err
}
