package render

import (
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/rule"
)

// origin says how deliberately a timeout was chosen, least first. The more
// harm a timeout can do to some kind of call, the more deliberate it must be
// to apply there.
type origin int

const (
	fromBuiltIn origin = iota
	fromCluster
	fromPreset
	fromDefaults // from here on, the user wrote the value
	fromDependency
	fromRoute
)

type timeout struct {
	limit  time.Duration
	origin origin
}

func (t timeout) written() bool { return t.origin >= fromDefaults }

// since returns the limit if it is at least that deliberate, and else none.
func (t timeout) since(least origin) time.Duration {
	if t.origin < least {
		return 0
	}
	return t.limit
}

type timeouts struct{ connect, response, total, idle timeout }

func (r *renderer) applyTimeouts(t *timeouts, layer v1alpha1.Timeouts, from origin, at *field.Path) {
	apply := func(t *timeout, value v1alpha1.Duration, name string) {
		if r.setDuration(&t.limit, value, at.Child(name)) {
			t.origin = from
		}
	}
	apply(&t.connect, layer.Connect, "connect")
	apply(&t.response, layer.Response, "response")
	apply(&t.total, layer.Total, "total")
	apply(&t.idle, layer.Idle, "idle")
	if from == fromCluster {
		*t = t.fittedTo(fromCluster)
	}
}

// fitted makes room for the timeouts that the user wrote.
func (t timeouts) fitted() timeouts { return t.fittedTo(fromDefaults) }

// fittedTo is rule.Timeouts.Fitted to those that are at least so deliberate.
func (t timeouts) fittedTo(deliberate origin) timeouts {
	since := func(least origin) rule.Timeouts {
		return rule.Timeouts{Connect: t.connect.since(least), Response: t.response.since(least), Total: t.total.since(least)}
	}
	fitted := since(fromBuiltIn).Fitted(since(deliberate))
	t.response.limit, t.total.limit = fitted.Response, fitted.Total
	return t
}

// streaming returns what is left of the timeouts on a streaming route.
func (t timeouts) streaming() timeouts {
	t.response.limit = t.response.since(fromRoute)
	t.idle.limit = t.idle.since(fromDefaults)
	t.total = timeout{}
	return t
}

// forRequests leaves out the response, total and idle timeouts that are less
// deliberate than least.
func (t timeouts) forRequests(least origin) rule.Timeouts {
	t = t.fitted()
	return rule.Timeouts{
		Connect:             t.connect.limit,
		Response:            t.response.since(least),
		Total:               t.total.since(least),
		TotalIncludesBodies: t.total.written(),
		Idle:                t.idle.since(least),
		StreamIdle:          t.idle.since(fromDefaults),
	}
}

// forConnections bounds an established connection only where its owner asked:
// response and idle would cut migrations and blocking reads.
func (t timeouts) forConnections(tcp bool) rule.Timeouts {
	out := rule.Timeouts{Connect: t.connect.limit, Total: t.fitted().total.limit}
	if tcp {
		out.Response = t.response.since(fromDependency)
		out.StreamIdle = t.idle.since(fromDependency)
	}
	return out
}
