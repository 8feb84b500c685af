package main

import (
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/breakwater-dev/breakwater/test/rig"
)

// figure is one measurement, as the table shows it.
type figure struct {
	name, value string
	// target is empty if there is none.
	target string
	missed bool
}

// amount meets its limit by staying below it. A zero limit is none.
func amount(name string, value float64, unit string, limit float64) figure {
	f := figure{name: name, value: strings.TrimSpace(number(value) + " " + unit)}
	if limit > 0 {
		f.target = "under " + number(limit) + " " + unit
		f.missed = value >= limit
	}
	return f
}

// latency shows the median and the 99th percentile, which must stay below the limit.
func latency(name string, samples []time.Duration, limit time.Duration) figure {
	median, tail := rig.Percentile(samples, 50), rig.Percentile(samples, 99)
	target := number(limit.Seconds()) + " s"
	if limit < time.Second {
		target = milliseconds(limit) + " ms"
	}
	return figure{
		name:   name + ", p50 / p99",
		value:  milliseconds(median) + " / " + milliseconds(tail) + " ms",
		target: "p99 under " + target,
		missed: tail >= limit,
	}
}

func milliseconds(d time.Duration) string { return number(d.Seconds() * 1000) }

// number has a decimal only below ten, and commas between thousands.
func number(value float64) string {
	if value < 10 {
		return strconv.FormatFloat(math.Round(value*10)/10, 'f', -1, 64)
	}
	digits := strconv.FormatFloat(value, 'f', 0, 64)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// report prints the table of docs/scale.md. It fails if the last column misses a target.
func report(w io.Writer, sizes []int, columns [][]figure) error {
	line := func(cells ...string) { fmt.Fprintln(w, "| "+strings.Join(cells, " | ")+" |") }
	heads := []string{"Policies / agents"}
	for _, size := range sizes {
		heads = append(heads, number(float64(size))+" / "+number(float64(size*agentsPerPolicy)))
	}
	line(append(heads, "Target")...)
	fmt.Fprintln(w, strings.Repeat("|---", len(heads)+1)+"|")
	var misses []error
	for row, last := range columns[len(columns)-1] {
		cells := []string{last.name}
		for _, column := range columns {
			cells = append(cells, column[row].value)
		}
		line(append(cells, last.target)...)
		if last.missed {
			misses = append(misses, fmt.Errorf("missed the target for: %s", last.name))
		}
	}
	return errors.Join(misses...)
}
