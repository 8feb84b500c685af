package status

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/display"
)

// Show writes a block for each policy.
func (r Report) Show(screen *display.Screen) {
	for i := range r.Policies {
		if i > 0 {
			screen.Line()
		}
		r.Policies[i].show(screen, r.now)
	}
	if total := len(r.Policies); total > 1 {
		screen.Line()
		screen.Line(display.Plain.Textf("%d of %d policies are healthy.", total-r.Unhealthy(), total))
	}
}

// ShowChanges writes, under the time, what differs from an earlier report.
func (r Report) ShowChanges(screen *display.Screen, earlier Report) {
	before := map[string]*Policy{}
	for i := range earlier.Policies {
		before[earlier.Policies[i].title()] = &earlier.Policies[i]
	}
	stamp := func() {
		screen.Line()
		screen.Line(display.Faint.Text(r.now.Format(time.TimeOnly)))
	}
	for i := range r.Policies {
		p := &r.Policies[i]
		if !reflect.DeepEqual(p, before[p.title()]) {
			stamp()
			p.show(screen, r.now)
		}
		delete(before, p.title())
	}
	for _, p := range earlier.Policies {
		if before[p.title()] != nil {
			stamp()
			screen.Line(display.Bold.Text(p.title()), display.Warning.Text("  deleted"))
		}
	}
}

func (p *Policy) title() string { return p.Namespace + "/" + p.Name }

func (p *Policy) show(screen *display.Screen, now time.Time) {
	verdict := func(holds bool, word string) display.Text {
		if holds {
			return display.Good.Text(word)
		}
		return display.Warning.Text("not " + word)
	}
	comma := display.Plain.Text(", ")
	heading := []display.Text{display.Bold.Text(p.title()), display.Plain.Text("  "), verdict(p.Ready, "ready"), comma, verdict(p.Enforced, "enforced")}
	if p.Degraded {
		heading = append(heading, comma, display.Bad.Text("degraded"))
	}
	if p.Agents != "" {
		heading = append(heading, comma, display.Plain.Text(p.Agents+" agents"))
	}
	screen.Line(heading...)

	table := &display.Table{Indent: 2, Headings: []string{"DEPENDENCY", "TARGET", "TIER", "BREAKER", "PODS", "FOR", "ENFORCEMENT", "NOTE"}}
	for _, dep := range p.Dependencies {
		var age string
		if dep.LastTransitionTime != nil {
			age = duration.HumanDuration(max(0, now.Sub(dep.LastTransitionTime.Time)))
		}
		enforcement := display.Plain
		if dep.Enforcement == v1alpha1.EnforcementNone {
			enforcement = display.Warning
		}
		table.Add(display.Plain.Text(dep.Name), display.Plain.Text(dep.Target), display.Plain.Text(string(dep.Tier)), display.Breaker(dep.State),
			display.Plain.Text(dep.share()), display.Plain.Text(age), enforcement.Text(string(dep.Enforcement)), display.Warning.Text(dep.note(now)))
		dep.addParts(table, now)
	}
	screen.Table(table)
	if p.Unlisted > 0 {
		screen.Line(display.Faint.Textf("  allServices also covers %s: `kubectl breakwater matrix %s` lists them.", display.Count(p.Unlisted, "other port", "other ports"), p.Name))
	}
	p.showUnprotected(screen)

	for _, problem := range p.Problems {
		screen.Line(display.Warning.Textf("  Not %s (%s):", strings.ToLower(problem.Condition), problem.Reason))
		for part := range strings.SplitSeq(problem.Message, "; ") {
			screen.Line(display.Plain.Text("    " + part))
		}
	}
}

// addParts adds a row for each operation or address that is not closed, and for each
// route that has an override.
func (d *Dependency) addParts(table *display.Table, now time.Time) {
	var none display.Text
	add := func(name string, state v1alpha1.BreakerState, pods, note string) {
		table.Add(display.Plain.Text("└ "+name), none, none, display.Breaker(state), display.Plain.Text(pods), none, none, display.Warning.Text(note))
	}
	overrides := maps.Clone(d.RouteOverrides)
	for _, part := range d.Breakers {
		note := part.Reason
		if override, ok := overrides[part.Operation]; ok {
			note = display.Override(override, now)
			delete(overrides, part.Operation)
		}
		add(part.Name(), part.State, fmt.Sprintf("%d/%d", part.Pods, d.Pods.Closed+d.Pods.HalfOpen+d.Pods.Open), note)
	}
	for _, route := range slices.Sorted(maps.Keys(overrides)) {
		add(route, "", "", display.Override(overrides[route], now))
	}
}

// share returns the pods in the worst state over all that report, such as "2/3".
func (d *Dependency) share() string {
	all := d.Pods.Closed + d.Pods.HalfOpen + d.Pods.Open
	if all == 0 {
		return ""
	}
	return fmt.Sprintf("%d/%d", cmp.Or(d.Pods.Open, d.Pods.HalfOpen, d.Pods.Closed), all)
}

func (d *Dependency) note(now time.Time) string {
	var notes []string
	inPartsRow := slices.ContainsFunc(d.Breakers, func(part v1alpha1.BreakerStatus) bool { return display.IsReasonOf(d.Reason, part.Name()) })
	switch {
	case d.Override != nil:
		notes = append(notes, display.Override(*d.Override, now))
	case d.State != v1alpha1.BreakerClosed && !inPartsRow:
		notes = append(notes, d.Reason)
	}
	if d.OverriddenBy != "" {
		notes = append(notes, "overridden by "+d.OverriddenBy)
	}
	if d.Pods.OpenedByFleet > 0 {
		notes = append(notes, fmt.Sprintf("%d opened by the fleet", d.Pods.OpenedByFleet))
	}
	// A breaker that is open in only some pods points at those pods or their nodes.
	if len(d.OpenPods) > 0 && d.Pods.Closed > 0 {
		notes = append(notes, "open in "+strings.Join(d.OpenPods, ", "))
	}
	if len(d.WouldHave) > 0 {
		notes = append(notes, "would have answered "+strings.Join(d.WouldHave, ", "))
	}
	return strings.Join(slices.DeleteFunc(notes, func(note string) bool { return note == "" }), "; ")
}
