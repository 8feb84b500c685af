//go:build linux

package main

import (
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"

	"github.com/breakwater-dev/breakwater/test/rig"
)

// timing is a Go benchmark's results.
type timing struct{ nanoseconds, allocations series }

var benchmarkLine = regexp.MustCompile(`(?m)^Benchmark(\S+)\s+\d+\s+([\d.]+) ns/op\s+\d+ B/op\s+(\d+) allocs/op`)

// addTimings adds one round, from the output of `go test -bench`.
func addTimings(timings map[string]timing, output string) {
	for _, match := range benchmarkLine.FindAllStringSubmatch(output, -1) {
		ns, _ := strconv.ParseFloat(match[2], 64)
		allocations, _ := strconv.ParseFloat(match[3], 64)
		t := timings[match[1]]
		timings[match[1]] = timing{append(t.nanoseconds, ns), append(t.allocations, allocations)}
	}
}

func (b *bench) timeLibraries(ctx context.Context) (map[string]timing, error) {
	root, err := rig.Root()
	if err != nil {
		return nil, err
	}
	timings := map[string]timing{}
	for range b.rounds {
		cmd := exec.CommandContext(ctx, "go", "test", "-bench=.", fmt.Sprint("-benchtime=", b.duration/2), fmt.Sprint("-cpu=1,", runtime.NumCPU()))
		cmd.Dir = filepath.Join(root, "test", "bench", "library")
		output, err := cmd.CombinedOutput()
		if err != nil {
			return nil, fmt.Errorf("%w\n%s", cmp.Or(ctx.Err(), err), output)
		}
		addTimings(timings, string(output))
	}
	return timings, nil
}

func (b *bench) measureLibrary(ctx context.Context) {
	b.table("The library", fmt.Sprintf("A call that succeeds: medians of %d rounds. `Do` has a breaker, a bulkhead, retries and timeouts, as failsafe-go does.", b.rounds),
		"Call", "Time", "Theirs", "Ratio", "Target", "Allocations", "Theirs", "Target")
	timings, err := b.timeLibraries(ctx)
	if b.explain("All", err); err != nil {
		return
	}
	contended := fmt.Sprint("-", runtime.NumCPU())
	for _, pair := range []struct {
		label, ours, theirs string
		target              float64
		mustNotAllocate     bool
	}{
		{"An Adaptive `Breaker` and gobreaker", "AdaptiveBreaker", "Gobreaker", 0.5, true},
		{"The same from every core", "AdaptiveBreaker" + contended, "Gobreaker" + contended, 0.5, true},
		{"A Classic `Breaker` and gobreaker", "ClassicBreaker", "Gobreaker", 0.5, true},
		{"The same from every core", "ClassicBreaker" + contended, "Gobreaker" + contended, 0.5, true},
		{"`Do` and failsafe-go", "AdaptiveDo", "Failsafe", 0.25, false},
		{"The same if the function waits on its context", "DoWaiting", "Failsafe", 0.25, false},
		{"`Do` with a Classic breaker, and failsafe-go", "ClassicDo", "Failsafe", 0.25, false},
	} {
		ours, theirs := timings[pair.ours], timings[pair.theirs]
		if len(ours.nanoseconds) == 0 || len(theirs.nanoseconds) == 0 {
			b.explain(pair.label, fmt.Errorf("%s or %s printed no result", pair.ours, pair.theirs))
			continue
		}
		ratio, verdict := b.compare(ours.nanoseconds, theirs.nanoseconds, pair.target)
		var allocationVerdict string
		if pair.mustNotAllocate {
			allocationVerdict = b.judge(ours.allocations.median(), 0, count)
		}
		b.row(pair.label, ours.nanoseconds.cell(nanoseconds), theirs.nanoseconds.cell(nanoseconds), ratio, verdict,
			ours.allocations.cell(count), theirs.allocations.cell(count), allocationVerdict)
	}
}
