package breaker

import (
	"time"

	"github.com/breakwater-dev/breakwater/internal/operation"
)

// Forget closes and drops the breakers of operations whose calls no longer come to the
// set. They would get no probe, and so would be reported as open until they were idle.
// gone is called with the set locked.
func (s *Set) Forget(gone func(*operation.Operation) bool) {
	s.mu.Lock()
	defer s.unlock()
	g, adaptive := s.breakers.(*group)
	if !adaptive {
		return
	}
	for op, b := range g.operations.breakers {
		if !gone(op) {
			continue
		}
		delete(g.operations.breakers, op)
		// Calls that are still under way must not open it again.
		b.succeeded, b.earlier = b.admitted, b.admitted
		if b.current.State != Closed {
			b.close(time.Now(), "other rules judge its calls now")
		}
	}
}
