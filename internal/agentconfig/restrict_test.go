package agentconfig

import (
	"bytes"
	"encoding/json"
	"net/netip"
	"os"
	"reflect"
	"slices"
	"testing"
)

// releasedFields are those that the agent of commit 8f7d37d announces.
func releasedFields(t *testing.T) (fields Fields) {
	t.Helper()
	data, err := os.ReadFile("testdata/fields-8f7d37d.json")
	if err == nil {
		err = json.Unmarshal(data, &fields)
	}
	if err != nil {
		t.Fatal(err)
	}
	return fields
}

func restricted(t *testing.T, fields Fields, doc Document) (Policy, []string) {
	t.Helper()
	data, lacking, err := fields.Restrict(encode(t, doc))
	if err != nil {
		t.Fatal(err)
	}
	got, err := Decode(bytes.NewReader(data))
	if err != nil {
		t.Fatal(err)
	}
	if _, left, _ := fields.Restrict(data); len(left) > 0 {
		t.Errorf("the document still has %v", left)
	}
	return got.Policies[0], lacking
}

// writer repeats writes in every way that a caller can ask for.
func writer(routes ...Route) Dependency {
	dep := sampleDependency("pay", "pay")
	dep.Rules.Retry.Methods, dep.Rules.Retry.IdempotencyHeader = []string{"GET", "PUT"}, "Idempotency-Key"
	for _, route := range routes {
		route.Rules = dep.Rules
		route.Rules.Retry.Methods = []string{"GET", "POST"}
		route.Rules.Fallback.Queue = &Queue{Store: QueueStore{Broker: Broker{URL: "nats://a", Stream: "s"}, MaxBytes: 1, MaxAge: 1, PerSecond: 1}}
		dep.Routes = append(dep.Routes, route)
	}
	return dep
}

func TestAReleasedAgentLosesARuleWithTheFieldThatNarrowsIt(t *testing.T) {
	first := Route{Name: "first", Match: Match{PathPrefix: "/a"}, Idempotent: true}
	last := Route{Name: "last", Match: Match{PathPrefix: "/"}, Idempotent: true}
	some := []ValueMatch{{Name: "a"}}
	inRange := sampleDependency("range", "10.1.0.0/16")
	inRange.Target.Range = netip.MustParsePrefix("10.1.0.0/16")
	doc := discoveredDocument(2)
	doc.Policies[0].Dependencies = []Dependency{inRange, writer(first,
		Route{Name: "path", Match: Match{Path: "/{id}"}}, Route{Name: "header", Match: Match{Headers: some}}, Route{Name: "query", Match: Match{Query: some}},
		last)}

	got, lacking := restricted(t, releasedFields(t), doc)
	last.Idempotent = false // it would now take the others' requests too
	if want := []Dependency{writer(first, last)}; !reflect.DeepEqual(got.Dependencies, want) || got.Discovered != nil {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
	const routes = "policies.dependencies.routes."
	if !slices.Equal(lacking, []string{routes + "headers", routes + "path", routes + "query", "policies.dependencies.target.range", "policies.packedDiscovered"}) {
		t.Errorf("lacking %v", lacking)
	}
}

func TestAReleasedAgentRepeatsNoWriteToAServiceWhoseOwnerForbidsSome(t *testing.T) {
	for _, match := range []Match{{Path: "/{id}/charge"}, {PathPrefix: "/charge"}} {
		dep := writer(Route{Name: "all", Idempotent: true}, Route{Name: "charge", Match: match, Owners: true, Unrepeatable: true})
		policy, _ := restricted(t, releasedFields(t), NewDocument(Policy{Name: "p", Dependencies: []Dependency{dep}}))
		got := policy.Dependencies[0]
		for _, route := range append(got.Routes, Route{Rules: got.Rules}) {
			retry := route.Rules.Retry
			if route.Idempotent || retry.IdempotencyHeader != "" || !slices.Equal(retry.Methods, []string{"GET"}) || route.Rules.Fallback.Queue != nil {
				t.Errorf("%+v: route %+v may repeat a write", match, route)
			}
		}
	}
}

func TestAReleasedAgentKeepsTheFirstPortAndLeavesTheQueueToOthers(t *testing.T) {
	dep, want := writer(Route{Name: "all"}), writer(Route{Name: "all"})
	dep.Target.MorePorts, want.Routes[0].Rules.Fallback.Queue = []uint16{81}, nil
	got, _ := restricted(t, releasedFields(t), NewDocument(Policy{Name: "p", Dependencies: []Dependency{dep}}))
	if !reflect.DeepEqual(got.Dependencies[0], want) {
		t.Errorf("got %+v\nwant %+v", got.Dependencies[0], want)
	}
}

func TestWhatIsPackedIsRestrictedToo(t *testing.T) {
	older := KnownFields()
	delete(older["policies"]["discovered"]["routes"], "path")
	got, lacking := restricted(t, older, discoveredDocument(2))
	if len(got.Discovered) != 2 || len(got.Discovered[0].Routes) != 2 || !slices.Equal(lacking, []string{"policies.discovered.routes.path"}) {
		t.Errorf("lacking %v, got %+v", lacking, got.Discovered)
	}
}
