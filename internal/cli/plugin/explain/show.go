package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/display"
	"github.com/breakwater-dev/breakwater/internal/render"
)

// essential fields are shown even where nobody has set them.
var essential = []string{
	"timeouts.connect", "timeouts.response", "timeouts.total", "retry.maxAttempts", "circuitBreaker.strategy", "circuitBreaker.failureRatePercent",
	"circuitBreaker.slowCallDuration", "circuitBreaker.openDuration", "bulkhead.maxConcurrent",
}

// Show writes the explanation. Unless wide, it leaves out the lesser built-in values.
func (e Explanation) Show(screen *display.Screen, wide bool, now time.Time) {
	screen.Line(display.Bold.Text(e.Call), display.Plain.Text(" from "+e.caller()))
	if e.Match != nil {
		e.Match.show(screen, now)
		screen.Line()
		e.Match.showValues(screen, wide)
	} else {
		screen.Line(display.Plain.Text("  No dependency matches, so the call is untouched."))
		if len(e.Targets) > 0 {
			screen.Line(display.Plain.Text("  The pod's policies name " + display.List(e.Targets) + "."))
		}
	}
	if len(e.Warnings) > 0 {
		screen.Line()
	}
	for _, warning := range e.Warnings {
		screen.Line(display.Warning.Text("  Warning: "), display.Plain.Text(warning))
	}
}

func (e Explanation) caller() string {
	if e.Pod == "" {
		return "a pod of policy " + e.Policy
	}
	return "pod " + e.Pod
}

func (m *Match) show(screen *display.Screen, now time.Time) {
	table := &display.Table{Indent: 2}
	add := func(name string, value display.Text) { table.Add(display.Faint.Text(name), value) }
	add("Policy", display.Plain.Text(m.Policy))
	dependency := fmt.Sprintf("%s (%s)", m.Dependency, m.Target)
	if m.Discovered {
		dependency += ", from allServices"
	}
	add("Dependency", display.Plain.Text(dependency))
	switch {
	case m.Connection:
		add("Route", display.Plain.Text("none: the whole connection is the call"))
	case m.Route == "":
		add("Route", display.Plain.Text(display.None))
	case m.OwnersRoute:
		add("Route", display.Plain.Textf("%s (%s), from %s", m.Route, m.RouteMatch, m.Owner))
	default:
		add("Route", display.Plain.Textf("%s (%s)", m.Route, m.RouteMatch))
	}
	switch {
	case slices.ContainsFunc(m.Values, func(v Value) bool { return v.Field == "retry.maxAttempts" && v.Value == "1" }):
		add("Retried", display.Plain.Text("never"))
	case m.Repeatable:
		add("Retried", display.Plain.Text("even after it was sent"))
	case m.Unrepeatable:
		add("Retried", display.Plain.Textf("only if it was never sent, since %s says idempotent: false", cmp.Or(m.Owner, "its owner")))
	default:
		add("Retried", display.Plain.Text("only if it was never sent"))
	}
	switch {
	case m.Override != nil:
		add("Breaker", display.Warning.Text(display.Override(*m.Override, now)))
	case m.Breaker == v1alpha1.BreakerClosed:
		add("Breaker", display.Breaker(m.Breaker))
	case m.Breaker != "":
		add("Breaker", display.Bad.Textf("%s: %s", m.Breaker, m.Reason))
	}
	if len(m.OtherBreakers) > 0 {
		add("Others tripped", display.Warning.Text(strings.Join(m.OtherBreakers, ", ")))
	}
	screen.Table(table)
}

func (m *Match) showValues(screen *display.Screen, wide bool) {
	table := &display.Table{Indent: 2, Headings: []string{"FIELD", "VALUE", "FROM"}}
	for _, value := range m.Values {
		from := display.Bold.Text(value.Origin())
		switch {
		case value.From != render.BuiltInLayer:
		case wide || slices.Contains(essential, value.Field):
			from = display.Faint.Text(value.From)
		default:
			continue
		}
		table.Add(display.Plain.Text(value.Field), display.Plain.Text(value.Value), from)
	}
	screen.Table(table)
}
