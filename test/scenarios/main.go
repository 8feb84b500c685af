// Command scenarios puts a dependency through the faults that Breakwater is for,
// and prints what callers get with no agent, through HAProxy with its nearest
// settings, and through the agent. It exits 1 if the agent misses a target or a
// scenario cannot run. Run it with hack/scenarios.sh, which gets the programs
// that it needs.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sync/semaphore"
)

// maxLoad is the calls a second that the scenarios under way may make together. Two
// cores carry that with time to spare.
const maxLoad = 2400

// scenario gives one or more rows of the table.
type scenario struct {
	name, title string
	// load is the calls a second that it makes. If that is zero it has the machine to itself.
	load int64
	run  func(context.Context, *stage) ([]row, error)
}

func allScenarios() (all []scenario) {
	for _, f := range slices.Concat(faultsWithDefaults, faultsWithRules) {
		all = append(all, f.scenarios()...)
	}
	return append(all, badPod, deadForAFleet, queuedWrites)
}

func main() {
	only := regexp.MustCompile("")
	flag.TextVar(only, "run", only, "a regular expression for the names of the scenarios to run, such as outage/grpc")
	flag.Parse()
	if err := run(only); err != nil {
		fmt.Fprintln(os.Stderr, "scenarios:", err)
		os.Exit(1)
	}
}

func run(only *regexp.Regexp) error {
	var chosen []scenario
	var names []string
	for _, s := range allScenarios() {
		names = append(names, s.name)
		if only.MatchString(s.name) {
			chosen = append(chosen, s)
		}
	}
	if len(chosen) == 0 {
		return fmt.Errorf("-run matches none of %s", strings.Join(names, ", "))
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	fmt.Println(tableHead)
	var problems []error
	for i, done := range playAll(ctx, chosen) {
		result := <-done // also after a signal, so that every stage is cleared
		if ctx.Err() == nil {
			problems = append(problems, result.print(os.Stdout, chosen[i]))
		}
	}
	return cmp.Or(ctx.Err(), errors.Join(problems...))
}

// playAll starts the scenarios in order, as many at once as maxLoad allows. Each one's
// result comes on its channel.
func playAll(ctx context.Context, scenarios []scenario) []chan result {
	results := make([]chan result, len(scenarios))
	for i := range results {
		results[i] = make(chan result, 1)
	}
	go func() {
		machine := semaphore.NewWeighted(maxLoad)
		for i, s := range scenarios {
			load := min(cmp.Or(s.load, maxLoad), maxLoad)
			if err := machine.Acquire(ctx, load); err != nil {
				results[i] <- result{err: err}
				continue
			}
			go func() {
				defer machine.Release(load)
				rows, err := s.play(ctx)
				results[i] <- result{rows, err}
			}()
		}
	}()
	return results
}

func (s scenario) play(ctx context.Context) ([]row, error) {
	stage, err := newStage()
	if err != nil {
		return nil, err
	}
	defer stage.clear()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	return s.run(ctx, stage)
}
