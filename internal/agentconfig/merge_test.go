package agentconfig

import (
	"math/rand/v2"
	"net/netip"
	"reflect"
	"slices"
	"testing"
	"time"
)

func TestMergeSettlesClaimsByPrecedenceInAnyOrder(t *testing.T) {
	service := sampleDependency("service", "pay.shop.svc.cluster.local")
	service.Target.Aliases, service.Target.Addresses, service.LocalPort = []string{"pay"}, []netip.Addr{netip.MustParseAddr("10.0.0.1")}, 9001
	otherPort := sampleDependency("other-port", "pay")
	otherPort.Target.Port, otherPort.LocalPort = 81, 9001
	policies := []Policy{
		{Name: "older", Created: time.Unix(2, 0), Dependencies: []Dependency{service}},
		{Name: "a-newer", Created: time.Unix(3, 0), Dependencies: []Dependency{sampleDependency("alias", "pay")}},
		{Name: "b-newer", Created: time.Unix(3, 0), Dependencies: []Dependency{otherPort}},
		{Name: "catch-all", Created: time.Unix(1, 0), CatchAll: true, Dependencies: []Dependency{sampleDependency("address", "10.0.0.1")}},
	}
	kept := otherPort
	kept.LocalPort = 0
	want := []Merged{{Policy: policies[0]},
		{policies[1], []Conflict{{"alias", "target pay:80", "older"}}},
		{policies[2], []Conflict{{"other-port", "localPort 9001", "older"}}},
		{policies[3], []Conflict{{"address", "target 10.0.0.1:80", "older"}}},
	}
	want[1].Dependencies, want[2].Dependencies, want[3].Dependencies = []Dependency{}, []Dependency{kept}, []Dependency{}

	random := rand.New(rand.NewPCG(1, 2))
	for range 50 {
		random.Shuffle(len(policies), func(i, j int) { policies[i], policies[j] = policies[j], policies[i] })
		before := slices.Clone(policies)
		if got := Merge(policies); !reflect.DeepEqual(got, want) || !reflect.DeepEqual(policies, before) {
			t.Fatalf("got %+v\nwant %+v", got, want)
		}
	}
}

func TestDiscoveredDependenciesGiveWaySilently(t *testing.T) {
	service := func(name, address string) Dependency {
		dep := sampleDependency(name, name+".shop.svc.cluster.local")
		dep.Target.Aliases, dep.Target.Addresses = []string{name}, []netip.Addr{netip.MustParseAddr(address)}
		return dep
	}
	far := sampleDependency("far", "far.billing.svc.cluster.local")
	inRange := sampleDependency("range", "10.1.0.0/16")
	inRange.Target.Range = netip.MustParsePrefix("10.1.0.0/16")
	secondPort, otherPort := sampleDependency("alias", "a"), sampleDependency("other-port", "free")
	secondPort.Target.Port, secondPort.Target.MorePorts, otherPort.Target.Port = 81, []uint16{80}, 81
	policies := []Policy{
		{Name: "1", Discovered: []Dependency{service("a", "10.0.0.1"), service("b", "10.0.0.2"), service("c", "10.1.0.1"), far, service("free", "10.0.0.3")}},
		{Name: "2", Discovered: []Dependency{service("free", "10.0.0.3"), service("own", "10.0.0.4")}},
		{Name: "3", Dependencies: []Dependency{
			secondPort, otherPort, inRange, sampleDependency("address", "10.0.0.2"), sampleDependency("wildcard", "*.billing.svc.cluster.local"),
		}},
	}
	var got []string
	for _, policy := range Merge(policies) {
		for _, dep := range policy.Discovered {
			got = append(got, policy.Name+"/"+dep.Name)
		}
		if len(policy.Conflicts) > 0 {
			t.Errorf("conflicts: %v", policy.Conflicts)
		}
	}
	if !slices.Equal(got, []string{"1/free", "2/own"}) || policies[0].Discovered[0].Name != "a" {
		t.Errorf("left are %v", got)
	}
}
