package matrix

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/display"
	"github.com/breakwater-dev/breakwater/internal/rule"
)

var headings = []string{"Dependency", "Target", "Tier", "Connect", "Response", "Total", "Attempts", "Breaker", "Bulkhead", "Fallback", "Inherits"}

// cells returns a text for each heading. A route leaves out what it cannot
// have of its own.
func (r *Row) cells() []string {
	name, target, tier, breaker, bulkhead := r.Dependency, r.Target, string(r.Tier), r.breaker(), r.bulkhead()
	switch {
	case r.Route != "":
		name, target, tier, breaker, bulkhead = "└ "+r.Route, r.Match, "", "", ""
		if r.OwnBreaker {
			breaker = r.breaker()
		}
	case r.Protocol == v1alpha1.ProtocolTCP:
		target += " (TCP)"
	}
	if r.Balanced && r.Route == "" {
		target += " (endpoints)"
	}
	if r.Fault.Percent > 0 {
		target += " (fault)"
	}
	if r.Streaming {
		target += " (streaming)"
	}
	return []string{
		name, target, tier, display.Limit(r.Timeouts.Connect), display.Limit(r.Timeouts.Response), display.Limit(r.Timeouts.Total),
		r.attempts() + r.hedge(), breaker, bulkhead, r.fallback(), strings.Join(r.Inherits, ", "),
	}
}

// attempts also names the writes that may be sent again.
func (r *Row) attempts() string {
	text := strconv.Itoa(r.Retry.MaxAttempts)
	if r.Retry.MaxAttempts == 1 || r.Protocol == v1alpha1.ProtocolTCP {
		return text
	}
	writes := display.Writes(r.Retry.Methods)
	if r.Retry.IdempotencyHeader != "" {
		writes = append(writes, r.Retry.IdempotencyHeader)
	}
	switch {
	case r.Unrepeatable:
		return text + ", never a sent write"
	case r.Idempotent:
		return text + ", writes too"
	case len(writes) > 0:
		return text + ", also " + strings.Join(writes, ",")
	}
	return text
}

func (r *Row) hedge() string {
	switch {
	case r.Hedge.Delay > 0:
		return ", hedged at " + display.Duration(r.Hedge.Delay)
	case r.Hedge.Percentile > 0:
		return ", hedged at p" + display.Number(r.Hedge.Percentile)
	}
	return ""
}

func (r *Row) breaker() string {
	b := r.Breaker
	if b.Disabled {
		return display.None
	}
	rate := fmt.Sprintf("%d%% in %s", b.FailureRatePercent, display.Duration(b.Window))
	var opens []string
	if b.ConsecutiveAlways {
		opens = append(opens, fmt.Sprintf("%d in a row", b.ConsecutiveFailures))
	}
	if b.SlowCallDuration != 0 {
		opens = append(opens, fmt.Sprintf("%d%% over %s", b.SlowCallRatePercent, display.Duration(b.SlowCallDuration)))
	}
	if b.FleetQuorumPercent > 0 {
		opens = append(opens, fmt.Sprintf("%d%% of pods", b.FleetQuorumPercent))
	}
	if b.Strategy != rule.Adaptive {
		return strings.Join(slices.Insert(opens, 0, rate), " or ") + ", open " + display.Duration(b.OpenDuration)
	}
	text := "adaptive, half-open at " + rate
	if len(opens) > 0 {
		text += ", open at " + strings.Join(opens, " or ")
	}
	return text
}

func (r *Row) bulkhead() string {
	text := display.Places(r.Bulkhead.MaxConcurrent)
	switch least := r.Bulkhead.MinConcurrent; {
	case least > 0 && text == display.None:
		text = fmt.Sprintf("%d or more", least)
	case least > 0:
		text = fmt.Sprintf("%d to %s", least, text)
	}
	if r.Bulkhead.QueueSize > 0 && display.HasLimit(r.Bulkhead) {
		text += fmt.Sprintf(" + %d queued", r.Bulkhead.QueueSize)
	}
	if r.RateLimit.PerSecond > 0 {
		text += fmt.Sprintf(", %s/s", display.Number(r.RateLimit.PerSecond))
	}
	return text
}

func (r *Row) fallback() string {
	var kinds []string
	if r.Fallback.Failover != nil {
		kinds = append(kinds, "failover")
	}
	if r.Fallback.Cache != nil {
		kinds = append(kinds, "cache")
	}
	if r.Fallback.Queue != nil {
		kinds = append(kinds, "queue")
	}
	if r.Fallback.Static != nil {
		kinds = append(kinds, "static")
	}
	if kinds == nil {
		return display.None
	}
	return strings.Join(kinds, ", ")
}

func (r *Row) title() string {
	if r.Mode == v1alpha1.ModeObserve {
		return r.policy() + " (Observe)"
	}
	return r.policy()
}

// Show writes a table for each policy.
func (m *Matrix) Show(screen *display.Screen) {
	for i, rows := range m.byPolicy() {
		if i > 0 {
			screen.Line()
		}
		screen.Line(display.Bold.Text(rows[0].title()))
		table := &display.Table{Indent: 2, Headings: strings.Fields(strings.ToUpper(strings.Join(headings, " ")))}
		for _, row := range rows {
			var cells []display.Text
			for _, cell := range row.cells() {
				style := display.Plain
				if cell == display.None {
					style = display.Faint
				}
				cells = append(cells, style.Text(cell))
			}
			table.Add(cells...)
		}
		screen.Table(table)
	}
}

// Markdown returns a heading and a table for each policy.
func (m *Matrix) Markdown() string {
	var out strings.Builder
	line := func(cells []string) { fmt.Fprintf(&out, "| %s |\n", strings.Join(cells, " | ")) }
	for i, rows := range m.byPolicy() {
		if i > 0 {
			out.WriteByte('\n')
		}
		fmt.Fprintf(&out, "### %s\n\n", markdownText(rows[0].title()))
		columns := len(headings)
		if !slices.ContainsFunc(rows, func(row Row) bool { return row.Inherits != nil }) {
			columns--
		}
		line(headings[:columns])
		line(slices.Repeat([]string{"---"}, columns))
		for _, row := range rows {
			cells := row.cells()[:columns]
			for i := range cells {
				cells[i] = markdownText(cells[i])
			}
			line(cells)
		}
	}
	return out.String()
}

// markdownText escapes the characters that start inline markup or end a cell.
func markdownText(text string) string {
	var out strings.Builder
	for _, r := range display.Printable(text) {
		if strings.ContainsRune("\\`*_~[]<>&|$@", r) {
			out.WriteByte('\\')
		}
		out.WriteRune(r)
	}
	return out.String()
}
