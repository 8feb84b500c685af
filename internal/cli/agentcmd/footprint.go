package agentcmd

import (
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"time"

	"github.com/breakwater-dev/breakwater/internal/agent"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
)

// trimAfter lets a burst of edits pass, and a changed file settle.
const trimAfter = 3 * time.Second

// collectEvery is how often an agent with allServices gives memory back. Its lookups of
// headless Services would otherwise fill the heap with megabytes of garbage while it is idle.
const collectEvery = 15 * time.Second

// limitThreads runs Go code on one thread, unless GOMAXPROCS asks for more. That
// carries tens of thousands of calls a second, and each further thread spends CPU
// on looking for work whenever a call arrives. A worker inherits the variable, and
// so sets nothing up for a large node's cores.
func limitThreads() {
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(1)
		_ = os.Setenv("GOMAXPROCS", "1") // fails only for a bad name
	}
}

// trimmed is an agent that gives back the memory that starting and reading a
// document took. An idle process would keep it for minutes, or for good.
type trimmed struct {
	*agent.Agent
	trim    *time.Timer
	collect *time.Ticker
}

func newTrimmed(a *agent.Agent) trimmed {
	t := trimmed{Agent: a, collect: time.NewTicker(collectEvery)}
	t.trim = time.AfterFunc(trimAfter, func() {
		debug.FreeOSMemory()
		unmapCode()
	})
	go func() { // for as long as the process runs
		for range t.collect.C {
			debug.FreeOSMemory()
		}
	}()
	return t
}

func (t trimmed) Apply(doc agentconfig.Document) {
	t.Agent.Apply(doc)
	if slices.ContainsFunc(doc.Policies, func(p agentconfig.Policy) bool { return len(p.Discovered) > 0 }) {
		t.collect.Reset(collectEvery)
	} else {
		t.collect.Stop()
	}
	t.trim.Reset(trimAfter)
}
