package capture

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"

	"github.com/breakwater-dev/breakwater/internal/agentconfig"
)

const (
	tableName = "breakwater"
	// capturePriority is ahead of iptables' nat table (-100), where meshes redirect.
	capturePriority = -110
	// Istio's ambient mode has no sidecar UID: its node proxy opens marked
	// sockets inside the pod.
	ambientMark, ambientMask = 0x539, 0xfff
)

// Install loads the capture table into the current network namespace in one
// transaction, in place of any earlier one. It needs NET_ADMIN. The table
// diverts nothing until an agent takes leases.
func Install(rules Rules) error {
	t := newTable(&nftables.Conn{})
	t.conn.AddTable(t.Table) // so that deleting it cannot fail
	t.conn.DelTable(t.Table)
	return t.create(rules)
}

// InstallIn is Install for another network namespace, and also needs SYS_ADMIN.
// It keeps a table that is there already, since replacing it would drop the
// agent's leases, and reports whether it loaded one.
func InstallIn(network *os.File, rules Rules) (loaded bool, err error) {
	installed, err := InstalledIn(network)
	if err != nil || installed {
		return false, err
	}
	err = newTable(&nftables.Conn{NetNS: int(network.Fd())}).create(rules)
	if errors.Is(err, os.ErrExist) {
		return false, nil // another installer was quicker
	}
	return err == nil, err
}

// InstalledIn reports whether a network namespace has the capture table.
func InstalledIn(network *os.File) (bool, error) {
	conn := &nftables.Conn{NetNS: int(network.Fd())}
	_, err := conn.ListTableOfFamily(tableName, nftables.TableFamilyINet)
	switch {
	case err == nil:
		return true, nil
	case errors.Is(err, os.ErrNotExist):
		return false, nil
	case errors.Is(err, os.ErrPermission):
		return false, fmt.Errorf("read a pod's nftables rules, which needs UID 0 and the SYS_ADMIN and NET_ADMIN capabilities: %w", err)
	}
	return false, fmt.Errorf("read a pod's nftables rules, which needs Linux 5.4 or newer with nf_tables: %w", err)
}

func newTable(conn *nftables.Conn) *table {
	return &table{Table: &nftables.Table{Family: nftables.TableFamilyINet, Name: tableName}, conn: conn}
}

// create commits the whole table, and fails if one exists.
func (t *table) create(rules Rules) error {
	t.conn.CreateTable(t.Table)
	err := t.addSets()
	if err == nil {
		t.addLeaseChain(rules.AgentUID)
		t.addCaptureChain(rules)
		err = t.conn.Flush()
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, os.ErrPermission):
		return fmt.Errorf("load nftables rules, which needs UID 0 and the NET_ADMIN capability: %w", err)
	}
	return fmt.Errorf("load nftables rules, which needs Linux 5.4 or newer with nf_tables and NAT: %w", err)
}

// table queues the messages that make up the table.
type table struct {
	*nftables.Table
	conn *nftables.Conn
	sets []leaseSet
}

// leaseSet holds the leases of one kind and address family.
type leaseSet struct {
	*nftables.Set
	kind   leaseKind
	family family
}

func (t *table) addSets() error {
	// Refusals come first, since the capture chain looks in this order.
	for _, s := range []struct {
		name string
		kind leaseKind
	}{{"refuse", refuseAddress}, {"addrs", divertAddress}, {"ports", divertPort}} {
		for _, f := range []family{ipv4, ipv6} {
			// With no size given the kernel allows 65535 elements, and allocates as they come.
			set := &nftables.Set{Table: t.Table, Name: s.name + f.suffix, Dynamic: true, HasTimeout: true, KeyType: nftables.TypeInetService}
			if s.kind != divertPort {
				set.KeyType = nftables.MustConcatSetType(f.addressType, nftables.TypeInetService)
			}
			if err := t.conn.AddSet(set, nil); err != nil {
				return err
			}
			t.sets = append(t.sets, leaseSet{set, s.kind, f})
		}
	}
	return nil
}

// key loads the set's key from an address and a port somewhere in the packet.
func (s leaseSet) key(address, port field) clause {
	if s.kind == divertPort {
		return clause{port.load(firstRegister)}
	}
	return clause{address.load(firstRegister), port.load(firstRegister + address.length/4)}
}

// chain adds a chain and returns a function that appends a rule to it.
func (t *table) chain(chain nftables.Chain) func(...clause) {
	chain.Table = t.Table
	t.conn.AddChain(&chain)
	return func(clauses ...clause) {
		t.conn.AddRule(&nftables.Rule{Table: t.Table, Chain: &chain, Exprs: slices.Concat(clauses...)})
	}
}

// addLeaseChain turns the agent's datagrams into edits of the sets. Every packet
// that the pod sends passes its first rule, and only those datagrams any other.
func (t *table) addLeaseChain(agentUID uint32) {
	edit := t.chain(nftables.Chain{Name: "edit"})
	for _, set := range t.sets {
		update := expr.Dynset{Operation: unix.NFT_DYNSET_OP_UPDATE, Timeout: leaseTime}
		edit(set.edit(hold, update, 1))
		edit(set.edit(release, expr.Dynset{Operation: dynsetDelete}, 1))
		if set.kind == divertAddress {
			edit(set.edit(holdBatch, update, batchSize))
		}
	}

	rule := t.chain(nftables.Chain{Name: "lease", Type: nftables.ChainTypeFilter, Hooknum: nftables.ChainHookOutput, Priority: nftables.ChainPriorityRaw})
	rule(protocolIs(unix.IPPROTO_UDP), destinationIs(leaseAddress), uidIs(agentUID), clause{&expr.Verdict{Kind: expr.VerdictJump, Chain: "edit"}})
}

// edit is the rule for a verb, which applies change to so many of a datagram's slots. Each
// takes about 130 of the 4,096 bytes that the kernel allows a rule.
func (s leaseSet) edit(v verb, change expr.Dynset, slots uint32) clause {
	length := s.family.destination.length
	head := command(v, s.kind, int(length))
	rule := udpPayload(commandOffset, uint32(len(head))).is(head[:])
	change.SrcRegKey, change.SetName, change.SetID = firstRegister, s.Name, s.ID
	for i := range slots {
		slot := slotsOffset + i*slotLength
		rule = slices.Concat(rule, s.key(udpPayload(slot+addressOffset, length), udpPayload(slot+portOffset, 2)), clause{&change})
	}
	return append(rule, decide(expr.VerdictDrop)...)
}

// addCaptureChain refuses or diverts leased destinations. As a nat chain it sees
// only the first packet of each connection.
func (t *table) addCaptureChain(rules Rules) {
	rule := t.chain(nftables.Chain{Name: "capture", Type: nftables.ChainTypeNAT, Hooknum: nftables.ChainHookOutput, Priority: nftables.ChainPriorityRef(capturePriority)})
	tcp, pass := protocolIs(unix.IPPROTO_TCP), decide(expr.VerdictReturn)

	// Conntrack also calls a connection new that it meets midway.
	rule(tcp, notSYN(), pass)

	agent := uidIs(rules.AgentUID)
	rule(tcp, agent, destinationIs(selfCheckAddress), redirect(agentconfig.CapturePort))
	rule(tcp, agent, metaIs(expr.MetaKeyPRIORITY, native(canaryPriority)), redirect(agentconfig.CanaryPort))
	rule(agent, pass)

	for _, uid := range slices.Compact(slices.Sorted(slices.Values(rules.ExemptUIDs))) {
		rule(uidIs(uid), pass)
	}
	rule(markIs(ambientMark, ambientMask), pass)
	rule(metaIs(expr.MetaKeyOIFNAME, []byte("lo\x00")), pass) // the pod's own addresses
	for _, prefix := range agentconfig.NeverCaptured() {
		rule(destinationIn(prefix), pass)
	}
	for _, server := range rules.APIServer {
		rule(tcp, destinationIs(server), pass)
	}

	for _, set := range t.sets {
		action := redirect(agentconfig.CapturePort)
		if set.kind == refuseAddress {
			action = clause{&expr.Reject{Type: unix.NFT_REJECT_TCP_RST}}
		}
		leased := clause{&expr.Lookup{SourceRegister: firstRegister, SetName: set.Name, SetID: set.ID}}
		rule(set.family.matches(), tcp, set.key(set.family.destination, destinationPort), leased, action)
	}
}
