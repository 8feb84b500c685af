//go:build e2e && linux

package network

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/test/rig"
)

const (
	ledger, stock, search = "10.96.0.5:5432", "10.96.0.6:5432", "10.96.0.7:5432"
	// twoScans is longer than a small table takes to be read twice.
	twoScans = 22 * time.Second
)

var (
	inAPod       = "--state-dir=" + agentconfig.StateDir
	proxyAddress = fmt.Sprint("127.0.0.1:", agentconfig.ProxyPort)
)

// naming returns a policy with a TCP dependency, such as "d5" for 10.96.0.5, for each address.
func naming(addresses ...string) (policy rig.Policy) {
	for _, address := range addresses {
		host, _, _ := net.SplitHostPort(address)
		policy.Dependencies = append(policy.Dependencies, rig.Dependency{
			Name: "d" + strings.TrimPrefix(host, "10.96.0."), Host: host, Port: 5432, Rules: []string{"protocol: TCP"},
		})
	}
	return policy
}

// findings returns the audit in one line.
func (p *pod) findings() string {
	p.t.Helper()
	state, err := p.state()
	rig.Check(p.t, err)
	if state.Audit == nil {
		return "no audit"
	}
	words := []string{state.Audit.Problem}
	for _, to := range state.Audit.Unprotected {
		words = append(words, to.String())
	}
	for _, calls := range state.Audit.Direct {
		words = append(words, calls.Dependency+":"+string(calls.Cause))
	}
	return strings.TrimSpace(strings.Join(words, " "))
}

func (p *pod) awaitFindings(want string) {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.t.Context(), time.Minute)
	defer cancel()
	for got := p.findings(); got != want; got = p.findings() {
		if !rig.Sleep(ctx, 250*time.Millisecond) {
			p.t.Fatalf("the audit has %q, want %q", got, want)
		}
	}
}

// keepFindings does the work over and over, which must change nothing.
func (p *pod) keepFindings(want string, work func()) {
	p.t.Helper()
	for began := time.Now(); time.Since(began) < twoScans; time.Sleep(100 * time.Millisecond) {
		work()
		if got := p.findings(); got != want {
			p.t.Fatalf("the audit has %q, want %q", got, want)
		}
	}
}

// call makes one exchange on a connection, and leaves it open.
func call(t *testing.T, conn net.Conn) net.Conn {
	t.Helper()
	pass(t, conn, conn)
	return conn
}

func (p *pod) tunnel(address string) net.Conn {
	p.t.Helper()
	conn := p.inside.connect(p.t, appUID, proxyAddress)
	_, err := fmt.Fprintf(conn, "CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\n\r\n", address)
	rig.Check(p.t, err)
	response, err := http.ReadResponse(bufio.NewReader(conn), &http.Request{Method: http.MethodConnect}) //nolint:bodyclose // the body is the tunnel
	rig.Check(p.t, err)
	rig.Equal(p.t, "the answer to CONNECT", response.StatusCode, http.StatusOK)
	return conn
}

func TestAuditListsOnlyTheAppsOutboundConnections(t *testing.T) {
	t.Parallel()
	p := newPod(t)
	for _, address := range []string{":5432", ":443", ":53"} {
		p.outside.echo(t, 0, address)
	}
	p.inside.echo(t, appUID, ":8080")
	p.inside.echo(t, meshUID, ":15001")
	p.installCapture()
	p.runAgent(naming(ledger), inAPod, "--capture")

	call(t, p.outside.connect(t, 0, podAddress+":8080"))
	call(t, p.inside.connect(t, meshUID, stock))
	call(t, p.inside.connect(t, meshUID, ledger))
	for _, address := range []string{ledger, "127.0.0.1:8080", podAddress + ":8080", apiServer, "10.96.0.10:53", search, "[fd00:244::1]:5432"} {
		call(t, p.inside.connect(t, appUID, address))
	}
	const want = search + " [fd00:244::1]:5432"
	p.awaitFindings(want)
	p.keepFindings(want, func() { _ = call(t, p.outside.connect(t, 0, podAddress+":8080")).Close() })
}

func TestAuditTellsAConnectionOlderThanItsLeaseFromDivertedOnes(t *testing.T) {
	t.Parallel()
	p := newPod(t)
	p.outside.echo(t, 0, ":5432")
	p.installCapture()
	p.runAgent(naming(ledger), inAPod, "--capture")
	channel := call(t, p.inside.connect(t, appUID, stock))
	p.awaitFindings(stock)

	p.write(naming(ledger, stock))
	p.awaitFindings("d6:OpenedEarlier")
	state, err := p.state()
	rig.Check(t, err)
	rig.Equal(t, "enforcement", state.Policies[0].Dependencies[1].Enforcement, agentconfig.EnforcementNone)

	// With so many, NAT has to change the source ports of some.
	for range 300 {
		call(t, p.inside.connect(t, appUID, ledger))
		call(t, p.inside.connect(t, appUID, stock))
	}
	last := call(t, p.inside.connect(t, appUID, ledger))
	reconnect := func() {
		_ = last.Close()
		last = call(t, p.inside.connect(t, appUID, ledger))
	}
	p.keepFindings("d6:OpenedEarlier", reconnect)

	rig.Check(t, channel.Close())
	p.awaitFindings("")
	state, err = p.state()
	rig.Check(t, err)
	rig.Equal(t, "enforcement", state.Policies[0].Dependencies[1].Enforcement, agentconfig.EnforcementConnections)
}

func TestAuditFindsClientsThatIgnoreTheProxy(t *testing.T) {
	t.Parallel()
	// On OpenShift all containers of a pod have the same UID.
	for name, uid := range map[string]int{"with a UID of their own": appUID, "with the agent's UID": agentUID} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newPod(t)
			p.outside.echo(t, 0, ":5432")
			const obedient = "10.96.0.8:5432"
			p.runAgent(naming(ledger, stock, obedient), inAPod, "--proxy-listen", proxyAddress)

			call(t, p.tunnel(obedient))
			call(t, p.tunnel(search))
			call(t, p.inside.connect(t, uid, ledger))
			p.awaitFindings(search + " d5:IgnoresProxy")

			// These are over long before a scan.
			for began := time.Now(); time.Since(began) < twoScans; time.Sleep(100 * time.Millisecond) {
				_ = call(t, p.tunnel(obedient)).Close()
				_ = call(t, p.inside.connect(t, uid, stock)).Close()
			}
			p.awaitFindings(search + " d5:IgnoresProxy d6:IgnoresProxy")
		})
	}
}

func TestAuditFollowsCaptureThatStartsLate(t *testing.T) {
	t.Parallel()
	p := newPod(t)
	p.outside.echo(t, 0, ":5432")
	p.runAgent(naming(ledger), inAPod, "--capture")
	early := call(t, p.inside.connect(t, appUID, ledger))
	p.awaitFindings("d5:NotCaptured")
	p.installCapture()
	p.awaitFindings("d5:OpenedEarlier")
	rig.Check(t, early.Close())
	p.awaitFindings("")
}

func TestAgentOutsideAPodDoesNotAudit(t *testing.T) {
	t.Parallel()
	p := newPod(t)
	p.runAgent(naming(ledger), "--proxy-listen", proxyAddress)
	rig.Equal(t, "findings", p.findings(), "no audit")
}

func TestAuditOfTwentyThousandSocketsIsCheapAndBounded(t *testing.T) {
	t.Parallel()
	p := newPod(t)
	// Sockets that nobody accepts are in the table, and take no descriptor.
	for port := range 5 {
		p.outside.listen(t, 0, fmt.Sprint(":", 8000+port))
	}
	for i := range 15000 {
		p.inside.connect(t, appUID, fmt.Sprintf("10.96.1.%d:%d", 1+i/5%200, 8000+i%5))
	}
	p.inside.listen(t, appUID, ":8080")
	for range 2500 {
		p.inside.connect(t, appUID, "127.0.0.1:8080")
	}
	p.runAgent(naming(ledger), inAPod, "--proxy-listen", proxyAddress)
	time.Sleep(10 * time.Second) // for the scans that follow a start

	const span = 50 * time.Second
	findings, before := p.findings(), p.cpuTime()
	time.Sleep(span)
	millicores := float64(p.cpuTime()-before) / float64(span) * 1000
	t.Logf("the agent took %.1f millicores", millicores)
	if millicores > 10 {
		t.Error("want under 10, even on a busy machine")
	}
	rig.Equal(t, "destinations", len(strings.Fields(findings)), agentconfig.MaxUnprotected)
	rig.Equal(t, "findings", p.findings(), findings)
}

func (p *pod) cpuTime() (total time.Duration) {
	p.t.Helper()
	threads, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", p.agent.PID()))
	rig.Check(p.t, err)
	for _, path := range threads {
		text, err := os.ReadFile(path)
		rig.Check(p.t, err)
		nanoseconds, err := strconv.Atoi(strings.Fields(string(text))[0])
		rig.Check(p.t, err)
		total += time.Duration(nanoseconds)
	}
	if total == 0 {
		p.t.Fatal("the kernel does not count the agent's CPU time")
	}
	return total
}
