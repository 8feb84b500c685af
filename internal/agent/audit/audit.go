// Package audit finds, in the pod's socket table, the connections that no rule applies to: those to
// something that no policy names, and those that reach a dependency without passing the agent.
//
// A scanner picks the app's outbound connections from the table, a matcher finds their dependencies,
// and findings keeps the result steady from one scan to the next.
package audit

import (
	"context"
	"log/slog"
	"maps"
	"net"
	"net/netip"
	"os"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	"github.com/breakwater-dev/breakwater/internal/agentconfig"
)

const (
	// A scan costs more with each row of the table, so a large table is read less often.
	minPause    = 10 * time.Second
	maxPause    = 25 * time.Second
	pausePerRow = time.Millisecond

	// A scan that leaves a doubt, or follows an edit, brings the next one forward.
	shortPause     = 500 * time.Millisecond
	maxShortPauses = 2
	// restPerRow bounds the cost of frequent edits.
	restPerRow = 100 * time.Microsecond
)

// Options connect an Auditor to the rest of the agent.
type Options struct {
	// Capture returns the state of transparent capture, which is zero in Proxy mode.
	Capture func() agentconfig.CaptureState
	// Resolved returns the targets whose names gave capture an address. It is nil without capture.
	Resolved func(netip.AddrPort) []*agentconfig.Target
	// Lookup resolves the names that capture does not follow.
	Lookup func(ctx context.Context, host string) ([]netip.Addr, error)
	// Changed is called when Report does.
	Changed func()
	Log     *slog.Logger
}

// Auditor audits the network namespace that it runs in. Its methods are safe for concurrent use.
type Auditor struct {
	options      Options
	carried      *carried
	dependencies atomic.Pointer[[]dependency]
	edited       chan struct{}
	report       atomic.Pointer[agentconfig.Audit]

	// These are Run's alone.
	scanner  scanner
	matcher  matcher
	findings findings
}

// New returns an Auditor that has found nothing yet.
func New(options Options) *Auditor {
	a := &Auditor{options: options, carried: newCarried(), edited: make(chan struct{}, 1)}
	// What closed before now may have been an earlier agent's.
	a.scanner = scanner{readTable: readTable, ownInodes: ownInodes, carried: a.carried, uid: uint32(os.Geteuid()), began: time.Now()}
	// If the API server has a name and no address here, it is listed like any other destination.
	a.scanner.apiServer, _ = netip.ParseAddrPort(net.JoinHostPort(os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT")))
	a.matcher = matcher{captured: options.Resolved, lookup: options.Lookup, names: map[string]*answers{}}
	a.findings = findings{unprotected: map[netip.AddrPort]unprotectedUse{}, direct: map[dependencyKey]*directCalls{}}
	a.dependencies.Store(new([]dependency))
	a.report.Store(&agentconfig.Audit{})
	return a
}

// SetPolicies replaces what connections are matched against.
func (a *Auditor) SetPolicies(policies []agentconfig.Merged) {
	next := new(dependenciesOf(policies))
	if reflect.DeepEqual(a.dependencies.Swap(next), next) {
		return
	}
	select {
	case a.edited <- struct{}{}:
	default:
	}
}

// Dialled records a connection that the agent has made. It is relayed if it carries the app's
// calls to something that no policy names. local is zero if the dial failed.
func (a *Auditor) Dialled(local, remote netip.AddrPort, relayed bool) {
	a.carried.addDial(flowOf(local, remote), relayed && local.IsValid())
}

// Diverted records a connection that capture has brought to the agent, until closed is called.
func (a *Auditor) Diverted(from, to netip.AddrPort) (closed func()) {
	return a.carried.addDiversion(flowOf(from, to))
}

// Report returns the findings, which the caller must not change.
func (a *Auditor) Report() *agentconfig.Audit { return a.report.Load() }

// Run scans until ctx ends.
func (a *Auditor) Run(ctx context.Context) {
	pause := minPause
	shortPauses := 0
	for {
		edited := false
		select {
		case <-ctx.Done():
			return
		case <-a.edited:
			edited = true
			shortPauses = 0
		case <-time.After(pause):
		}
		// Right after an edit, capture may not have the addresses of a new name.
		unsettled := a.audit(ctx) || edited
		rows := a.scanner.rows
		rest := min(time.Duration(rows)*restPerRow, minPause)
		if unsettled && shortPauses < maxShortPauses {
			shortPauses++
			pause = shortPause
		} else {
			shortPauses = 0
			pause = min(minPause+time.Duration(rows)*pausePerRow, maxPause) - rest
		}
		select {
		case <-ctx.Done():
		case <-time.After(rest):
		}
	}
}

// audit scans once, and reports whether another scan soon might change the report.
func (a *Auditor) audit(ctx context.Context) (unsettled bool) {
	uses, err := a.scanner.scan()
	if err != nil {
		// Earlier findings stand, since nothing says that they have ended.
		report := a.findings.report()
		report.Problem = "cannot read the socket table: " + err.Error()
		a.publish(report)
		return false
	}
	destinations := slices.AppendSeq(a.findings.destinations(), maps.Keys(uses))
	unsettled = a.findings.update(&view{
		now:     time.Now(),
		uses:    uses,
		matches: a.matcher.match(ctx, *a.dependencies.Load(), destinations),
		capture: a.options.Capture().Status,
	})
	a.publish(a.findings.report())
	return unsettled
}

func (a *Auditor) publish(report *agentconfig.Audit) {
	previous := a.report.Swap(report)
	if reflect.DeepEqual(previous, report) {
		return
	}
	if report.Problem != "" {
		a.options.Log.Warn("cannot audit the pod's connections", "problem", report.Problem)
	}
	for _, calls := range report.Direct {
		if !slices.Contains(previous.Direct, calls) {
			a.options.Log.Warn("calls go around the agent", "policy", calls.Policy, "dependency", calls.Dependency, "cause", calls.Cause)
		}
	}
	a.options.Changed()
}
