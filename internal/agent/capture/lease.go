package capture

import (
	"encoding/binary"
	"net/netip"
	"time"
)

const (
	// leaseTime is how long a set element lasts. It keeps the promise that
	// connections go direct within 3 s of the agent's death.
	leaseTime = 2800 * time.Millisecond
	// renewEvery leaves room for one renewal to be missed. Renewals are most of
	// what an idle agent costs.
	renewEvery = 1200 * time.Millisecond
)

// lease is one element of one of the table's sets.
type lease struct {
	kind leaseKind
	// dst has the unspecified address of its family if kind is divertPort.
	dst netip.AddrPort
}

type leaseKind byte

const (
	divertAddress leaseKind = iota + 1
	divertPort
	refuseAddress
)

type verb byte

const (
	hold verb = iota + 1 // add the element, or start its time again
	release
	holdBatch // hold for batchSize elements of one set of addresses
)

// batchSize leases are renewed by one datagram, since that costs little more than one for a single lease.
const batchSize = 16

// The agent has no right to edit a set, so it sends a datagram on loopback that
// a rule turns into the edit. Its payload is a command, and a slot for each lease:
const (
	commandOffset = 0 // verb, kind and the address's length, a byte each
	slotsOffset   = 4

	portOffset    = 0 // within a slot
	addressOffset = 4
	slotLength    = addressOffset + 16
)

func command(v verb, kind leaseKind, addressLength int) [3]byte {
	return [3]byte{byte(v), byte(kind), byte(addressLength)}
}

// appendPayload takes leases of one kind and address family.
func appendPayload(payload []byte, v verb, leases []lease) []byte {
	head := command(v, leases[0].kind, leases[0].dst.Addr().BitLen()/8)
	payload = append(append(payload, head[:]...), 0)
	for _, l := range leases {
		var slot [slotLength]byte
		binary.BigEndian.PutUint16(slot[portOffset:], l.dst.Port())
		copy(slot[addressOffset:], l.dst.Addr().AsSlice())
		payload = append(payload, slot[:]...)
	}
	return payload
}
