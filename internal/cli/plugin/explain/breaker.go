package explain

import (
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/display"
)

// addBreaker gives the match the state of the breakers that judge its call, which may
// be closed while others of the dependency are not. route is nil for a connection.
func (m *Match) addBreaker(state *agentconfig.DependencyState, call Call, spec *agentconfig.Dependency, route *agentconfig.Route) {
	m.Breaker = v1alpha1.BreakerClosed
	var ofPart bool
	for _, part := range state.Breakers { // the worst comes first
		ofPart = ofPart || display.IsReasonOf(state.Reason, part.Name())
		switch {
		case !m.passes(part, call, spec):
			m.OtherBreakers = append(m.OtherBreakers, part.Name())
		case m.Reason == "":
			m.Breaker, m.Reason = v1alpha1.BreakerState(part.Breaker), part.Name()+": "+part.Reason
		}
	}
	// A dependency is also half-open when only some other operation fails.
	onlyOthersFail := state.Breaker == agentconfig.BreakerHalfOpen && ofPart && len(state.Breakers) < agentconfig.MaxBreakers
	ownBreakers := route != nil && (route.Breaker != nil || route.Override != nil)
	if m.Breaker == v1alpha1.BreakerClosed && !onlyOthersFail && !ownBreakers {
		m.Breaker, m.Reason = v1alpha1.BreakerState(state.Breaker), state.Reason
	}
}

// passes reports whether the call may pass the breaker of an operation or an address.
func (m *Match) passes(part agentconfig.PartState, call Call, spec *agentconfig.Dependency) bool {
	switch {
	case part.Address != "":
		return call.mayDial(part.Address, spec)
	case m.Connection:
		return false
	case call.kindAt(spec) == grpc:
		return part.Operation == m.Route || part.Operation == call.URL.Path
	case m.Route != "":
		return part.Operation == m.Route
	}
	method, path, _ := strings.Cut(part.Operation, " ")
	fits := func(shown, segment string) bool { return shown == "*" || shown == segment }
	return fits(method, call.Method) && slices.EqualFunc(segments(path), segments(call.URL.EscapedPath()), fits)
}

// mayDial reports whether the call may go to an address, which has a port only where the
// dependency has several. A name may stand for any of its addresses.
func (c Call) mayDial(address string, spec *agentconfig.Dependency) bool {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		host = address
	} else if !c.local() && port != strconv.Itoa(int(c.port)) {
		return false
	}
	return spec.Target.Dialable() || strings.EqualFold(host, c.URL.Hostname())
}

func segments(path string) []string {
	return strings.FieldsFunc(path, func(r rune) bool { return r == '/' })
}
