package dependency

import (
	"time"

	"github.com/breakwater-dev/breakwater/internal/agent/metrics"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/executor"
	"github.com/breakwater-dev/breakwater/internal/outcome"
)

// sighting is something that a dependency's traffic has shown at least once.
// Sightings only accumulate, so mixed traffic does not make the status flap.
type sighting = uint32

const (
	sawRequests sighting = 1 << iota
	sawConnections
	sawServerFirst
	sawHiddenQueries
	withheldBulkheadFull
	withheldCircuitOpen
	withheldRateLimited
	withheldTimeout
)

// withheldSightings is sorted by cause.
var withheldSightings = []struct {
	cause outcome.Cause
	bit   sighting
}{
	{outcome.BulkheadFull, withheldBulkheadFull},
	{outcome.CircuitOpen, withheldCircuitOpen},
	{outcome.RateLimited, withheldRateLimited},
	{outcome.Timeout, withheldTimeout},
}

func (d *Dependency) note(s sighting) {
	if d.seen.Load()&s != s && d.Named() {
		d.seen.Or(s)
		d.env.Changed()
	}
}

// NoteServerFirst records that the dependency spoke before its caller did.
func (d *Dependency) NoteServerFirst() { d.note(sawServerFirst) }

// ServerFirst reports whether the dependency is known to speak first, so that
// waiting for a request is pointless.
func (d *Dependency) ServerFirst() bool {
	return d.seen.Load()&(sawServerFirst|sawRequests) == sawServerFirst
}

// SpeaksHTTP reports whether the dependency has carried requests.
func (d *Dependency) SpeaksHTTP() bool { return d.seen.Load()&sawRequests != 0 }

// Opaque reports whether the dependency has only ever carried bytes that the
// agent cannot read.
func (d *Dependency) Opaque() bool {
	return d.seen.Load()&(sawConnections|sawRequests) == sawConnections
}

// State returns what the agent reports of the dependency.
func (d *Dependency) State() agentconfig.DependencyState {
	status, parts := d.breakerStatus()
	seen := d.seen.Load()
	state := agentconfig.DependencyState{
		Name:        d.name,
		Breaker:     agentconfig.BreakerState(status.State.String()),
		Reason:      status.Reason,
		Since:       status.Since.UTC().Truncate(time.Millisecond),
		Enforcement: agentconfig.EnforcementNoTraffic,
		ByFleet:     status.Imposed,
		Breakers:    partStates(parts),
	}
	d.describeGuidance(&state)
	switch {
	case d.config.Load().base.mode == executor.Bypass:
		state.Enforcement = agentconfig.EnforcementNone
	case seen&sawConnections != 0:
		state.Enforcement = agentconfig.EnforcementConnections
	case seen&sawRequests != 0:
		state.Enforcement = agentconfig.EnforcementRequests
	}
	for _, withheld := range withheldSightings {
		if seen&withheld.bit != 0 {
			state.WouldHave = append(state.WouldHave, string(withheld.cause))
		}
	}
	if originator := d.Target().TLS; originator != nil {
		if err := originator.Err(); err != nil {
			state.Problem = err.Error() + "; check the Secret that tls names"
		}
	}
	if box := d.config.Load().outbox; box != nil && state.Problem == "" {
		state.Problem = box.Problem()
	}
	if seen&sawHiddenQueries != 0 && d.Spec().ConnectionTimeouts.Response > 0 && state.Problem == "" {
		state.Problem = "timeouts.response is off on connections whose queries TLS or compression hides; " +
			"remove it, and set the server's own timeout, such as statement_timeout"
	}
	return state
}

// Gauges returns the load on the dependency, and on each of its failovers.
func (d *Dependency) Gauges() []metrics.DependencySnapshot {
	whole, parts := d.breakerStatus()
	gauges := []metrics.DependencySnapshot{{
		Policy: d.policy, Name: d.name,
		Breaker: whole.State, Tripped: parts, Bulkhead: d.executor.Bulkhead().Usage(),
		Guidance: d.guidanceGauges(),
	}}
	for _, failover := range d.config.Load().failovers {
		gauges = append(gauges, failover.Gauges()...)
	}
	return gauges
}
