package controller

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
)

const (
	// maxUnprotected is the length that the API allows status.unprotected.
	maxUnprotected = 50
	// maxIdentified bounds the destinations of one policy whose Service is looked for.
	maxIdentified = 500
	// identifyAgain is how long a destination with no Service is taken to have none.
	identifyAgain = time.Minute

	// clusterIPIndex finds Services by their ClusterIPs, and headless ones by "None".
	clusterIPIndex = "clusterIPs"
)

func indexClusterIPs(ctx context.Context, indexer client.FieldIndexer) error {
	return indexer.IndexField(ctx, &corev1.Service{}, clusterIPIndex, func(object client.Object) []string {
		return object.(*corev1.Service).Spec.ClusterIPs
	})
}

// identified is the Service that had a destination, if any did. It is kept while agents report the
// destination, so a pod that is replaced does not turn into a bare address.
type identified struct {
	service v1alpha1.ServiceReference
	at      time.Time
}

// listUnprotected sums up what the policy's pods use with no rule. Services come first.
func (r *Reconciler) listUnprotected(ctx context.Context, seen *observation, memory *memory) ([]v1alpha1.UnprotectedTarget, error) {
	destinations := map[netip.AddrPort]identified{}
	finder := serviceFinder{cache: r.Client}
	var targets []v1alpha1.UnprotectedTarget
	for _, pod := range seen.pods {
		if pod.agent == nil || pod.agent.State.Audit == nil {
			continue
		}
		for _, to := range pod.agent.State.Audit.Unprotected {
			_, listed := destinations[to]
			if listed || len(destinations) == maxIdentified {
				continue
			}
			id := memory.destinations[to]
			if id.service.Name == "" && seen.now.Sub(id.at) > identifyAgain {
				service, err := finder.find(ctx, to)
				if err != nil {
					return nil, fmt.Errorf("find the Service at %s: %w", to, err)
				}
				id = identified{service: service, at: seen.now}
			}
			destinations[to] = id
			switch {
			case id.service.Name == "":
				targets = append(targets, v1alpha1.UnprotectedTarget{Address: to.Addr().String(), Port: int32(to.Port())})
			case id.service.Name == r.OperatorService.Name && id.service.Namespace == r.OperatorService.Namespace:
				// These are an agent's own failed attempts to connect.
			default:
				targets = append(targets, v1alpha1.UnprotectedTarget{Service: &id.service, Port: int32(to.Port())})
			}
		}
	}
	memory.destinations = destinations
	slices.SortFunc(targets, compareUnprotected)
	targets = slices.CompactFunc(targets, func(a, b v1alpha1.UnprotectedTarget) bool { return compareUnprotected(a, b) == 0 })
	return targets[:min(len(targets), maxUnprotected)], nil
}

// compareUnprotected relies on a Service's empty Address to sort it first.
func compareUnprotected(a, b v1alpha1.UnprotectedTarget) int {
	var none v1alpha1.ServiceReference
	serviceA, serviceB := cmp.Or(a.Service, &none), cmp.Or(b.Service, &none)
	return cmp.Or(cmp.Compare(a.Address, b.Address), compareServices(*serviceA, *serviceB), cmp.Compare(a.Port, b.Port))
}

func compareServices(a, b v1alpha1.ServiceReference) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

// serviceFinder finds Services by address, for one pass of the reconciler.
type serviceFinder struct {
	cache client.Reader
	// headless holds, for each port that was asked about, the Service of each pod's address.
	// An index of all pods by address would cost memory in clusters that never need it.
	headless map[uint16]map[string]v1alpha1.ServiceReference
}

// find returns the zero reference if no Service has the destination.
func (f *serviceFinder) find(ctx context.Context, to netip.AddrPort) (v1alpha1.ServiceReference, error) {
	services, err := f.withClusterIP(ctx, to.Addr().String())
	if err != nil {
		return v1alpha1.ServiceReference{}, err
	}
	if len(services) > 0 {
		return referenceTo(&services[0]), nil
	}
	if f.headless == nil {
		f.headless = map[uint16]map[string]v1alpha1.ServiceReference{}
	}
	if f.headless[to.Port()] == nil {
		f.headless[to.Port()], err = f.headlessPods(ctx, int32(to.Port()))
	}
	return f.headless[to.Port()][to.Addr().String()], err
}

// headlessPods gives a pod that several Services select to the first by name.
func (f *serviceFinder) headlessPods(ctx context.Context, port int32) (map[string]v1alpha1.ServiceReference, error) {
	services, err := f.withClusterIP(ctx, corev1.ClusterIPNone)
	if err != nil {
		return nil, err
	}
	byAddress := map[string]v1alpha1.ServiceReference{}
	for i := range services {
		service := &services[i]
		// Callers of a headless Service dial the pod's own port, and it need not list any.
		serves := func(p corev1.ServicePort) bool { return p.Port == port || p.TargetPort.IntVal == port }
		ports := service.Spec.Ports
		if len(service.Spec.Selector) == 0 || len(ports) > 0 && !slices.ContainsFunc(ports, serves) {
			continue
		}
		var pods corev1.PodList
		err := f.cache.List(ctx, &pods, client.InNamespace(service.Namespace), client.MatchingLabels(service.Spec.Selector), client.UnsafeDisableDeepCopy)
		if err != nil {
			return nil, err
		}
		for j := range pods.Items {
			status := &pods.Items[j].Status
			for _, address := range status.PodIPs {
				other, taken := byAddress[address.IP]
				// A pod that has ended still shows its address, which may be another's by now.
				if status.Phase == corev1.PodRunning && (!taken || compareServices(referenceTo(service), other) < 0) {
					byAddress[address.IP] = referenceTo(service)
				}
			}
		}
	}
	return byAddress, nil
}

func (f *serviceFinder) withClusterIP(ctx context.Context, address string) ([]corev1.Service, error) {
	var services corev1.ServiceList
	err := f.cache.List(ctx, &services, client.MatchingFields{clusterIPIndex: address}, client.UnsafeDisableDeepCopy)
	return services.Items, err
}

func referenceTo(service *corev1.Service) v1alpha1.ServiceReference {
	return v1alpha1.ServiceReference{Name: service.Name, Namespace: service.Namespace}
}
