package agent_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/test/rig"
)

// ownerForbids adds the route of an owner who writes "idempotent: false".
func ownerForbids(policy rig.Policy, match agentconfig.Match) rig.Policy {
	policy.Amend = func(p *agentconfig.Policy) {
		dep := &p.Dependencies[0]
		dep.Routes = append(dep.Routes, agentconfig.Route{Name: "owner", Match: match, Owners: true, Unrepeatable: true, Rules: dep.Rules})
	}
	return policy
}

var charges = agentconfig.Match{Path: "/accounts/{id}/charge"}

func TestNoCallerRepeatsASentWriteThatItsOwnerForbids(t *testing.T) {
	rig.EachProtocol(t, func(t *testing.T, protocol rig.Protocol) {
		slow := func(w http.ResponseWriter, r *http.Request) {
			time.Sleep(50 * ms) // so that a hedge would be due
			unavailable(w, r)
		}
		up, spare := rig.Serve(t, slow), rig.Serve(t, healthy)
		a := startQueueing(t, ownerForbids(rig.PolicyFor(t, up.Port, noBreaker,
			"retry: {initialDelay: 1ms, methods: [POST], idempotencyHeader: Idempotency-Key}",
			"routes: [{name: all, idempotent: true, hedge: {delay: 1ms},",
			"  fallback: {failover: {host: 127.0.0.1, port: "+spare.Port.String()+"}, queue: {url: '"+rig.StartBroker(t).URL()+"'}}}]"), charges))
		c := a.Caller(protocol)
		paths := []string{"/accounts/1/charge", "/accounts/1/quote/../%63harge/", "//accounts/1%2Fcharge"}
		for _, path := range paths {
			c.Post(path, usualKey+": 1").WantStatus(503).WantHeader(retrySkipped, "not-idempotent").WantHeader(queueSkipped, "not-idempotent")
		}
		up.WantCalls(len(paths))
		spare.WantCalls(0)
		wantQueued(c.Post("/accounts/1/quote"))
	})
}

func TestAFailoverGetsAnUnrepeatableWriteOnce(t *testing.T) {
	t.Parallel()
	spare := rig.Serve(t, unavailable)
	policy := rig.PolicyFor(t, rig.FreePort(t), noBreaker, quickRetry,
		"routes: [{name: all, idempotent: true, fallback: {failover: {host: 127.0.0.1, port: "+spare.Port.String()+"}}}]")
	rig.Start(t, ownerForbids(policy, charges)).Caller(rig.HTTP1).Post("/accounts/1/charge").WantStatus(503)
	spare.WantCalls(1)
}

func TestAQueuedUnrepeatableWriteIsSentOnce(t *testing.T) {
	t.Parallel()
	port := rig.FreePort(t)
	// The header that the owner goes by is not stored.
	policy := rig.PolicyFor(t, port, noRetry, noBreaker, queueRule(rig.StartBroker(t), "dropHeaders: [X-Live]"))
	a := startQueueing(t, ownerForbids(policy, agentconfig.Match{Headers: []agentconfig.ValueMatch{{Name: "X-Live"}}}))
	c := a.Caller(rig.HTTP1)
	wantQueued(c.Post("/200", "X-Live: 1"))
	failing := wantQueued(c.Post("/503", "X-Live: 1"))
	a.AwaitMetricAtLeast(deliveries("postponed"), 2) // what was not sent is tried again

	up := rig.ServeOn(t, port, nil, statusFromPath)
	a.AwaitMetric(deliveries("delivered"), 1)
	a.AwaitLog("dead letter", failing, "status 503")
	if dead := awaitQueue(t, a, 0, 1).dead[0]; dead.ID != failing || !strings.Contains(dead.Reason, "owner forbids") {
		t.Errorf("the dead letter is %+v", dead)
	}
	up.WantCalls(2)
}

func TestAnUnrepeatableWriteIsNeitherRepeatedNorLostWhenItsAgentDies(t *testing.T) {
	t.Parallel()
	up := serveDesk(t)
	a := holding(t, up.Port, queueRule(rig.StartBroker(t)))
	wantQueued(a.Caller(rig.HTTP1).Post("/accounts/1/charge"))
	policy := ownerForbids(a.Policy(), charges) // since the write was stored
	policy.Override = ""
	a.Reload(policy)
	up.next()
	a.Kill()
	awaitQueue(t, a, 0, 1)
}
