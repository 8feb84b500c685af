package fleet

import (
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/breaker"
)

// Member is an agent's side of a fleet: it has a Classic breaker follow the operator's
// orders, and casts its ballots. A breaker that is disabled or held open takes no part.
// It is safe for concurrent use.
type Member struct {
	breakers  *breaker.Set
	onProbing func()

	// The set's lock guards the rest, which concerns classic alone.
	classic *breaker.Classic
	order   agentconfig.FleetOrder
	// doubted says that the breaker had failed when others did not. The fault may be its
	// own, and would open the fleet again each time that it closed. So its trips do not
	// count until it has had more than recoveries.
	doubted    bool
	recoveries uint64
}

// NewMember returns a member that decides alone. onProbing is called, with no lock
// held, when its ballot's Probing may have changed.
func NewMember(breakers *breaker.Set, onProbing func()) *Member {
	return &Member{breakers: breakers, onProbing: onProbing}
}

// control calls f with the breaker, if there is one. A new one starts with no order.
func (m *Member) control(f func(*breaker.Classic)) {
	m.breakers.Control(func(b *breaker.Classic) {
		if b != m.classic {
			m.classic, m.order, m.doubted = b, agentconfig.FleetOrder{}, false
		}
		if b != nil {
			f(b)
		}
	})
}

// Follow obeys an order.
func (m *Member) Follow(order agentconfig.FleetOrder) {
	m.control(func(b *breaker.Classic) {
		last := m.order
		m.order = order
		if order.Episode != last.Episode {
			last.Turn = 0
			m.changeEpisode(b)
		}
		if status := b.Status(); order.Turn != last.Turn && status.State == breaker.Open {
			b.Move(breaker.Status{State: breaker.HalfOpen, Reason: "it is this pod's turn to probe for the fleet", Imposed: status.Imposed})
		}
	})
}

func (m *Member) changeEpisode(b *breaker.Classic) {
	status := b.Status()
	if m.order.Episode != 0 {
		b.Supervise(m.onProbing)
		if status.State != breaker.Open {
			b.Move(breaker.Status{State: breaker.Open, Reason: "opened by the fleet: " + m.order.Reason, Imposed: true})
		}
		return
	}
	switch {
	case status.State == breaker.Closed:
	case m.order.Recovered:
		if !status.Imposed {
			m.doubted, m.recoveries = true, b.Recoveries()
		}
		b.Move(breaker.Status{Reason: "the fleet's probes succeeded"})
	case status.Imposed:
		b.Move(breaker.Status{Reason: "this pod decides alone, and has seen nothing fail"})
	}
	b.Supervise(nil)
}

// Ballot returns the breaker's evidence.
func (m *Member) Ballot() agentconfig.Ballot {
	ballot := agentconfig.Ballot{Open: m.breakers.Status().State == breaker.Open}
	m.control(func(b *breaker.Classic) {
		status, inEpisode := b.Status(), m.order.Episode != 0
		m.doubted = m.doubted && b.Recoveries() == m.recoveries
		ballot = agentconfig.Ballot{
			Episode: m.order.Episode, Turn: m.order.Turn,
			Open:      status.State == breaker.Open,
			Tripped:   status.State == breaker.Open && !status.Imposed && !m.doubted,
			Probing:   inEpisode && b.Probing(),
			Recovered: inEpisode && status.State == breaker.Closed,
		}
	})
	return ballot
}
