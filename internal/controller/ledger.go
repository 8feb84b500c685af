package controller

import (
	"net/netip"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
)

// ledger is what this leader remembers of each policy. Losing it loses nothing
// that the ConfigMaps and the agents cannot restore.
type ledger struct {
	mu       sync.Mutex
	policies map[types.NamespacedName]*memory
}

// memory concerns one policy. Only that policy's reconcile touches it, apart
// from settled, which the ledger's mutex guards.
type memory struct {
	uid types.UID
	// edition is the last good one, or nil, and published is when it went out.
	edition   *edition
	published time.Time
	// rendered is the outcome of the last rendering.
	rendered rendering
	// settled means that the hub has whatever there is to give to agents.
	settled bool
	// caughtUp means that the agents which the last leader had have come back.
	caughtUp bool
	// destinations are those that its pods use with no rule.
	destinations map[netip.AddrPort]identified
	pace
}

func (l *ledger) recall(policy *v1alpha1.ResiliencePolicy) *memory {
	l.mu.Lock()
	defer l.mu.Unlock()
	key := client.ObjectKeyFromObject(policy)
	if m := l.policies[key]; m != nil && m.uid == policy.UID {
		return m
	}
	if l.policies == nil {
		l.policies = map[types.NamespacedName]*memory{}
	}
	l.policies[key] = &memory{uid: policy.UID}
	return l.policies[key]
}

func (l *ledger) forget(policy types.NamespacedName) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.policies, policy)
}

func (l *ledger) settle(m *memory) {
	l.mu.Lock()
	defer l.mu.Unlock()
	m.settled = true
}

func (l *ledger) allSettled(policies []v1alpha1.ResiliencePolicy) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i := range policies {
		if m := l.policies[client.ObjectKeyFromObject(&policies[i])]; policies[i].DeletionTimestamp == nil && (m == nil || !m.settled) {
			return false
		}
	}
	return true
}
