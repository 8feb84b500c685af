package top

import (
	"slices"
	"strconv"
	"strings"

	"github.com/breakwater-dev/breakwater/internal/cli/plugin/display"
)

// slow is the latency, in seconds, that draws the eye.
const slow = 1

var numeric = []string{"CALLS/S", "ERRORS", "P50", "P99", "IN-FLIGHT", "TIMEOUTS/S", "RETRIES/S", "REJECTED/S", "FALLBACKS/S"}

// Show writes the report as a table. The policy has a column only if there are several.
func (r Report) Show(screen *display.Screen) {
	table := &display.Table{Indent: 2, Headings: slices.Concat([]string{"POLICY", "DEPENDENCY", "ROUTE", "POD", "BREAKER"}, numeric, []string{"TRIPPED"}), Numeric: numeric}
	several := slices.ContainsFunc(r.Rows, func(row Row) bool { return row.Namespace != r.Rows[0].Namespace || row.Policy != r.Rows[0].Policy })
	for _, row := range r.Rows {
		var policy, inFlight display.Text
		if several {
			policy = display.Plain.Text(row.Namespace + "/" + row.Policy)
		}
		switch {
		case row.stuck():
			inFlight = display.Warning.Text(strconv.Itoa(row.InFlight))
		case row.Route == "":
			inFlight = display.Plain.Text(strconv.Itoa(row.InFlight))
		}
		table.Add(policy, display.Bold.Text(row.Dependency), display.Plain.Text(row.Route), display.Plain.Text(row.Pod), display.Breaker(row.Breaker),
			rate(row.Calls, display.Plain), share(row.Errors, row.Calls-row.Rejections), latency(row.P50), latency(row.P99), inFlight,
			rate(row.Timeouts, display.Bad), rate(row.Retries, display.Warning), rate(row.Rejections, display.Bad), rate(row.Fallbacks, display.Warning),
			tripped(row.Tripped))
	}
	screen.Table(table)
}

// tripped names the first few operations and addresses.
func tripped(names []string) display.Text {
	const most = 3
	if len(names) > most {
		return display.Bad.Textf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return display.Bad.Text(strings.Join(names, ", "))
}

var nothing = display.Faint.Text("-")

func rate(perSecond float64, style display.Style) display.Text {
	switch {
	case perSecond == 0:
		return nothing
	case perSecond < 0.1:
		return style.Text("<0.1")
	case perSecond < 10:
		return style.Textf("%.1f", perSecond)
	}
	return style.Textf("%.0f", perSecond)
}

func share(errors, sent float64) display.Text {
	switch percent := 100 * errors / sent; {
	case errors == 0 || sent <= 0:
		return nothing
	case percent < 1:
		return display.Warning.Text("<1%")
	default:
		return display.Bad.Textf("%.0f%%", percent)
	}
}

func latency(seconds float64) display.Text {
	switch {
	case seconds == 0:
		return nothing
	case seconds >= slow:
		return display.Warning.Textf("%.1fs", seconds)
	case seconds < 0.01:
		return display.Plain.Textf("%.1fms", seconds*1000)
	}
	return display.Plain.Textf("%.0fms", seconds*1000)
}
