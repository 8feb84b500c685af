package stream

import (
	"encoding/json"
	"net/netip"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/fleet"
)

// Guided is a dependency of which agents are told more than its rules.
type Guided struct {
	agentconfig.Subject
	target   agentconfig.Target
	Balanced bool
	// Fleet is nil if each pod decides alone.
	Fleet *fleet.Rules
}

// GuidedIn lists those among a policy's dependencies.
func GuidedIn(policy agentconfig.Policy) []Guided {
	var all []Guided
	for dep := range policy.All() {
		breaker := dep.Breaker
		if !dep.Balanced && breaker.FleetQuorumPercent == 0 {
			continue
		}
		g := Guided{Subject: dep.Subject(policy.Name), target: dep.Target, Balanced: dep.Balanced}
		if breaker.FleetQuorumPercent > 0 && !breaker.Disabled && dep.Override == nil {
			g.Fleet = &fleet.Rules{QuorumPercent: breaker.FleetQuorumPercent, Breaker: breaker.Breaker}
		}
		all = append(all, g)
	}
	return all
}

// guide is the live state of a Guided dependency. It outlives edits that keep
// its target's host and a port. The hub's mutex guards it.
type guide struct {
	Guided
	fleet *fleet.Fleet[*session] // nil if Guided.Fleet is
	ready []netip.AddrPort
	// encoded is the Notice that holds ready, shared by all who are sent it.
	encoded []byte
}

// news is the part of a guide that an agent has yet to be sent.
type news uint8

const (
	newEndpoints news = 1 << iota
	newOrder
)

// SetEndpoints sends a balanced dependency's pods to the agents of its policy.
// Repeating it sends nothing. The hub keeps ready.
func (h *Hub) SetEndpoints(namespace string, of agentconfig.Subject, ready []netip.AddrPort) {
	h.mu.Lock()
	defer h.mu.Unlock()
	ns := h.namespaces[namespace]
	if ns == nil {
		return
	}
	g := ns.guides[of.Policy][of.Dependency]
	if g == nil || g.Subject != of || slices.Equal(g.ready, ready) {
		return
	}
	g.ready, g.encoded = ready, nil
	for _, s := range ns.sessions {
		if slices.Contains(s.policies, ns.policies[of.Policy]) {
			h.tell(s, g, newEndpoints)
		}
	}
}

// Count says how many pods with an agent a policy has.
func (h *Hub) Count(policy types.NamespacedName, census fleet.Census) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if ns := h.namespaces[policy.Namespace]; ns != nil {
		for _, g := range ns.guides[policy.Name] {
			if g.fleet != nil {
				g.fleet.Count(census)
			}
		}
	}
}

// The methods below need mu to be held.

// setGuides replaces a policy's guides, and keeps the state of those that stay.
func (h *Hub) setGuides(ns *namespace, policy string, wanted []Guided) {
	old, guides := ns.guides[policy], map[string]*guide{}
	for _, guided := range wanted {
		g := old[guided.Dependency]
		if g == nil || !guided.target.Continues(g.target) {
			g = &guide{}
		} else {
			delete(old, guided.Dependency)
		}
		g.Guided, guides[guided.Dependency] = guided, g
		if guided.Fleet == nil {
			g.disband()
			continue
		}
		if g.fleet == nil {
			g.fleet = fleet.New(&h.mu, func(s *session) { h.tell(s, g, newOrder) })
		}
		g.fleet.Configure(*guided.Fleet)
	}
	for _, dropped := range old {
		dropped.disband()
	}
	delete(ns.guides, policy)
	if len(guides) > 0 {
		ns.guides[policy] = guides
	}
}

func (g *guide) disband() {
	if g.fleet != nil {
		g.fleet.Stop()
		g.fleet = nil
	}
}

// setFollowed gives a session the guides of its policies, and makes it a member
// of their fleets and no others.
func (s *session) setFollowed(guides map[*guide]news) {
	for g := range s.guides {
		if _, kept := guides[g]; !kept && g.fleet != nil {
			g.fleet.Leave(s)
		}
	}
	for g := range guides {
		if g.fleet != nil {
			g.fleet.Join(s, s.node)
		}
	}
	s.guides = guides
}

// guidesOf returns those that a session's policies have, with all of each due.
func (ns *namespace) guidesOf(s *session) (guides map[*guide]news) {
	if !s.guided {
		return nil
	}
	for _, p := range s.policies {
		for _, g := range ns.guides[p.Name] {
			if guides == nil {
				guides = map[*guide]news{}
			}
			guides[g] = newEndpoints | newOrder
		}
	}
	return guides
}

func (h *Hub) tell(s *session, g *guide, what news) {
	if due, follows := s.guides[g]; follows {
		s.guides[g] = due | what
		h.wake(s)
	}
}

// castBallots passes an agent's latest report to the fleets. One on an earlier
// revision may concern another target, so it counts only if it names an episode:
// agents that refuse a document must still be able to close their fleet.
func (ns *namespace) castBallots(s *session) {
	for _, reported := range s.agent.State.Policies {
		guides := ns.guides[reported.Name]
		if len(guides) == 0 {
			continue
		}
		latest := reported.Revision == ns.policies[reported.Name].Revision
		ballots := map[string]agentconfig.Ballot{}
		for _, dep := range reported.Dependencies {
			if dep.Fleet != nil {
				ballots[dep.Name] = *dep.Fleet
			}
		}
		for name, g := range guides {
			// A blank one, if another policy has taken the target.
			if ballot := ballots[name]; g.fleet != nil && (latest || ballot.Episode != 0) {
				g.fleet.Cast(s, ballot)
			}
		}
	}
}

// takeNews returns the encoded Notices that are due. Orders come first, since
// they are short and urgent.
func (s *session) takeNews() [][]byte {
	var orders, endpoints [][]byte
	for g, due := range s.guides {
		s.guides[g] = 0
		if due&newOrder != 0 {
			var order agentconfig.FleetOrder
			if g.fleet != nil {
				order = g.fleet.Order(s)
			}
			orders = append(orders, encode(agentconfig.Guidance{Subject: g.Subject, Fleet: &order}))
		}
		if due&newEndpoints != 0 && g.Balanced {
			if g.encoded == nil {
				g.encoded = encode(agentconfig.Guidance{Subject: g.Subject, Endpoints: &agentconfig.Endpoints{Ready: g.ready}})
			}
			endpoints = append(endpoints, g.encoded)
		}
	}
	return append(orders, endpoints...)
}

func encode(guidance agentconfig.Guidance) []byte {
	line, _ := json.Marshal(agentconfig.Notice{Guidance: &guidance}) // it holds nothing that could fail
	return line
}
