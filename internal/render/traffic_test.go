package render_test

import (
	"bytes"
	"testing"

	"github.com/breakwater-dev/breakwater/internal/agentconfig"
)

func TestARouteReplacesHedgeAndFaultAsAWhole(t *testing.T) {
	const until = `until: "2031-01-01T02:00:00+02:00"`
	dep := dependency(t, "", `hedge: {delay: 50ms}, fault: {percent: 0.5, status: 503, `+until+`}, routes: [
  {name: same},
  {name: own, hedge: {percentile: 99.9}, fault: {percent: 1, delay: 1s, `+until+`}},
  {name: neither, hedge: {disabled: true}, fault: {percent: 0, status: 503, `+until+`}},
  {name: stream, streaming: true}]`)
	const inherited = "{percent:0.5 status:503 until:2031-01-01T00:00:00Z}"
	for i, want := range [][2]string{
		{"{delay:50ms}", inherited},
		{"{percentile:99.9}", "{percent:1 delay:1s until:2031-01-01T00:00:00Z}"},
		{"{}", "{percent:0 until:0001-01-01T00:00:00Z}"},
		{"{}", inherited},
	} {
		expect(t, dep.Routes[i].Name, dep.Routes[i].Rules.Hedge, want[0])
		expect(t, dep.Routes[i].Name, dep.Routes[i].Rules.Fault, want[1])
	}
}

func TestBurstIsASecondsWorthUnlessWritten(t *testing.T) {
	for written, want := range map[string]string{
		"perSecond: 0.1":                        "{perSecond:0.1 burst:1}",
		"perSecond: 20":                         "{perSecond:20 burst:20}",
		"perSecond: 20, burst: 1, maxWait: 90s": "{perSecond:20 burst:1 maxWait:1m30s}",
	} {
		expect(t, written, dependency(t, "", "rateLimit: {"+written+"}").RateLimit, want)
	}
}

func TestAnInheritedAdaptiveLimitAppliesOnlyWhereItHasRoom(t *testing.T) {
	for fields, want := range map[string]string{
		"":                             "{maxConcurrent:2147483647 minConcurrent:8}",
		"bulkhead: {adaptive: {}}":     "{maxConcurrent:2147483647 minConcurrent:8}",
		"bulkhead: {maxConcurrent: 4}": "{maxConcurrent:4}",
		"protocol: TCP":                "{maxConcurrent:2147483647}",
	} {
		expect(t, fields, dependency(t, "bulkhead: {adaptive: {minConcurrent: 8}}", fields).Bulkhead, want)
	}
}

// An agent that does not know the member always shares connections.
func TestOnlyWrittenSharingIsNewToAnOlderAgent(t *testing.T) {
	older := agentconfig.KnownFields()
	delete(older["policies"]["dependencies"], "sharedConnections")
	for fields, shared := range map[string]bool{"": false, "connections: PerCaller": false, "connections: Shared": true} {
		dep := dependency(t, "", fields)
		document, err := agentconfig.NewDocument(agentconfig.Policy{Name: "p", Revision: "1", Dependencies: []agentconfig.Dependency{dep}}).Encode()
		if err != nil {
			t.Fatal(err)
		}
		restricted, lacking, err := older.Restrict(document)
		if err != nil {
			t.Fatal(err)
		}
		if dep.SharedConnections != shared || (len(lacking) > 0) != shared {
			t.Errorf("%q: shared is %t, and an older agent lacks %v", fields, dep.SharedConnections, lacking)
		}
		_, err = agentconfig.Decode(bytes.NewReader(restricted))
		if err != nil || bytes.Contains(restricted, []byte("sharedConnections")) {
			t.Errorf("%q: an older agent is sent %s (error %v)", fields, restricted, err)
		}
	}
}
