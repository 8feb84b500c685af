package explain

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/display"
	"github.com/breakwater-dev/breakwater/internal/render"
	"github.com/breakwater-dev/breakwater/internal/rule"
)

// applied is what bears on one call. The tags are described in package rule.
type applied struct {
	agentconfig.Rules `explain:"."`
	Breaker           agentconfig.Breaker  `json:"circuitBreaker"`
	RateLimit         rule.RateLimit       `json:"rateLimit,omitzero"`
	Bulkhead          rule.Bulkhead        `json:"bulkhead"`
	LoadBalancing     string               `json:"loadBalancing,omitempty"`
	Connections       v1alpha1.Connections `json:"connections" explain:",requests"`
}

// settings reads a dependency that has no route but the call's.
func settings(dep *agentconfig.Dependency, kind kind) []Value {
	a := applied{Rules: dep.Rules, Breaker: dep.Breaker, RateLimit: dep.RateLimit, Bulkhead: dep.Bulkhead}
	streaming := kind == connection
	for _, route := range dep.Routes {
		a.Rules, a.Breaker, streaming = route.Rules, *cmp.Or(route.Breaker, &dep.Breaker), route.Streaming
	}
	unary := a.Timeouts
	a.Timeouts = [...]rule.Timeouts{request: a.Timeouts, grpc: a.GRPCTimeouts, connection: dep.ConnectionTimeouts}[kind]
	if streaming {
		a.Timeouts.Idle = a.Timeouts.StreamIdle
	}
	if kind == connection && a.Fault.Delay == 0 {
		a.Fault = rule.Fault{} // a connection cannot be given a status
	}
	if dep.Balanced {
		a.LoadBalancing = string(v1alpha1.LoadBalancingEndpoints)
	}
	a.Connections = v1alpha1.ConnectionsPerCaller
	if dep.SharedConnections || dep.Balanced {
		a.Connections = v1alpha1.ConnectionsShared
	}
	a.Breaker.Strategy = cmp.Or(a.Breaker.Strategy, rule.Classic)
	if !display.HasLimit(a.Bulkhead) {
		a.Bulkhead = rule.DefaultBulkhead()
	}
	w := walker{kind: kind, classic: a.Breaker.Strategy != rule.Adaptive}
	w.walk("", reflect.ValueOf(a))
	if kind == grpc && !streaming {
		w.addUnaryLimit("timeouts.response", unary.Response)
		w.addUnaryLimit("timeouts.total", unary.Total)
	}
	return w.values
}

// addUnaryLimit shows a timeout that a gRPC method gets only once it has proved to be unary.
func (w *walker) addUnaryLimit(field string, limit time.Duration) {
	if value := w.value(field); value.Value == display.None && limit != 0 {
		value.Value = display.Duration(limit) + " once known to be unary"
	}
}

// walker lists the fields of the structs that an agent runs, so that a new field
// shows with no change here.
type walker struct {
	kind    kind
	classic bool
	values  []Value
}

func (w *walker) add(field, value string) {
	w.values = append(w.values, Value{Field: field, Value: value})
}

// value returns one that has been added.
func (w *walker) value(field string) *Value {
	return find(w.values, func(v *Value) bool { return v.Field == field })
}

func (w *walker) walk(path string, parent reflect.Value) {
	for field, value := range parent.Fields() {
		jsonName, jsonOptions, _ := strings.Cut(field.Tag.Get("json"), ",")
		options := strings.Split(field.Tag.Get("explain"), ",")
		has := func(option string) bool { return slices.Contains(options[1:], option) }
		name := cmp.Or(options[0], jsonName, ".")
		unset := value.IsZero() && jsonOptions != "" && !has("always")
		if name == "-" || unset || has("requests") && w.kind == connection || has("grpc") && w.kind != grpc || has("classic") && !w.classic {
			continue
		}
		at := strings.Trim(path+"."+name, ".")
		value = reflect.Indirect(value)
		switch {
		case w.summarise(at, value):
		case value.Kind() == reflect.Struct:
			w.walk(at, value)
		default:
			w.add(at, text(value, has))
		}
	}
	if breaker, ok := reflect.TypeAssert[agentconfig.Breaker](parent); ok {
		w.qualify(breaker)
	}
}

// summarise adds a line for a whole block, if it needs one, and reports whether that
// says all.
func (w *walker) summarise(at string, value reflect.Value) (complete bool) {
	switch block := value.Interface().(type) {
	case agentconfig.Breaker:
		if block.Disabled {
			w.add(at+".disabled", "true")
		}
		return block.Disabled
	case rule.Fault:
		w.add(at, display.Fault(block))
	case agentconfig.Target:
		w.add(at, display.Target(block))
	case agentconfig.Static:
		summary := fmt.Sprint("status ", block.Status)
		if !block.AnyMethod {
			summary += " for GET and HEAD"
		}
		w.add(at, summary)
	case agentconfig.Cache:
		w.add(at, "for GET and HEAD")
		return false
	case agentconfig.Queue:
		if w.kind != grpc {
			w.add(at, "for writes that were never sent or are idempotent")
			return false
		}
		w.add(at, "never for gRPC")
	default:
		return false
	}
	return true
}

// qualify adds what a breaker's fields mean only together.
func (w *walker) qualify(b agentconfig.Breaker) {
	if b.FleetQuorumPercent > 0 {
		w.add("circuitBreaker.scope", string(v1alpha1.BreakerScopeFleet))
	}
	if w.classic && !b.ConsecutiveAlways {
		w.value("circuitBreaker.consecutiveFailures").Value += " in light traffic"
	}
}

// text writes a value as a policy would. has tells the options of its explain tag.
func text(value reflect.Value, has func(option string) bool) string {
	switch {
	case value.Type() == reflect.TypeFor[time.Duration]():
		return display.Limit(time.Duration(value.Int()))
	case value.Kind() == reflect.Slice:
		var members []string
		for _, member := range value.Seq2() {
			members = append(members, text(member, has))
		}
		return cmp.Or(strings.Join(members, ", "), display.None)
	case has("size"):
		return resource.NewQuantity(value.Int(), resource.BinarySI).String()
	case has("grpc"):
		return string(render.GRPCCode(int(value.Int())))
	case value.CanInt() && value.Int() == rule.Unlimited:
		return display.None
	case value.CanFloat():
		return display.Number(value.Float())
	}
	return cmp.Or(fmt.Sprint(value), display.None)
}
