package dependency

import "time"

// Hedgeable implements executor.Hedger. A request that is bound to its connection, or that
// takes it over, is not.
func (l *leg) Hedgeable() bool {
	c := l.call
	reader, ok := c.exchange.(BodyReader)
	if !ok || l != &c.primary || c.Request.Private || c.Request.NeedsUpgrade() {
		return false
	}
	// With what has arrived of the body at hand, an attempt that is slow to begin can be hedged too.
	if l.Enforced() && !c.Body.Ended() && c.Body.Hold() {
		_ = reader.ReadBody(time.Now()) // the attempt will meet any error again
	}
	return true
}

// PrepareHedge implements executor.Hedger.
func (l *leg) PrepareHedge() bool {
	body, whole := l.call.Body.Copy(maxHedgedBody)
	if !whole || l.call.informed.Load() {
		return false
	}
	l.hedge = &Attempt{Copy: body}
	return true
}

// SettleHedge implements executor.Hedger.
func (l *leg) SettleHedge(won bool) {
	if won {
		l.adopt(l.hedge)
	} else {
		l.hedge.close()
	}
}
