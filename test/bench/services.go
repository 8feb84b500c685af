//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"

	"golang.org/x/net/dns/dnsmessage"
	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/render"
)

// A namespace of render.MaxServices. Each has a ServicePolicy of its own, and the first is called.
const (
	twoPortsEvery = 5
	headlessEvery = 10
	headlessPods  = 3

	ownersRules = `spec:
  timeouts: {response: %[1]dms}
  routes:
  - {name: quote, match: {path: "/things-%[1]d/{id}/quote", methods: [POST]}, idempotent: true}
  - {name: charge, match: {path: "/things-%[1]d/{id}/charge"}, idempotent: false}
  - {name: reports, match: {pathPrefix: /reports-%[1]d}, timeouts: {response: 30s}}
`
)

// renderAllServices returns the document of a policy with allServices, as the operator would render it.
func (st *stage) renderAllServices() ([]byte, error) {
	policy := &v1alpha1.ResiliencePolicy{Spec: v1alpha1.ResiliencePolicySpec{AllServices: &v1alpha1.AllServices{}}}
	policy.Namespace, policy.Name = "shop", "all"
	owners := map[types.NamespacedName]*v1alpha1.ServicePolicy{}
	env := render.Environment{
		Services:      map[types.NamespacedName]*corev1.Service{},
		ServicePolicy: func(name types.NamespacedName) *v1alpha1.ServicePolicy { return owners[name] },
	}
	ports := 0
	for i := range render.MaxServices {
		name := types.NamespacedName{Namespace: policy.Namespace, Name: fmt.Sprint("service-", i)}
		owner := &v1alpha1.ServicePolicy{}
		owner.Namespace, owner.Name = name.Namespace, name.Name
		if err := yaml.UnmarshalStrict(fmt.Appendf(nil, ownersRules, 5000+i), owner); err != nil {
			return nil, err
		}
		owners[name], env.Services[name] = owner, st.service(i)
		ports += len(env.Services[name].Spec.Ports)
	}
	result, err := render.Policy(policy, env)
	if err != nil {
		return nil, err
	}
	if got := len(result.Policy.Discovered); got != ports {
		return nil, fmt.Errorf("%d of %d ports were rendered: %v", got, ports, result.Warnings)
	}
	return agentconfig.NewDocument(result.Policy).Encode()
}

func (st *stage) service(i int) *corev1.Service {
	spec := corev1.ServiceSpec{ClusterIP: fmt.Sprintf("10.96.%d.%d", 1+i/250, 1+i%250), Ports: []corev1.ServicePort{{Name: "http", Port: int32(st.port)}}}
	switch {
	case i == 0:
		spec.ClusterIP = st.host
	case i%headlessEvery == 1:
		spec.ClusterIP = corev1.ClusterIPNone
	case i%twoPortsEvery == 2:
		spec.Ports = append(spec.Ports, corev1.ServicePort{Name: "metrics", Port: 9090})
	}
	return &corev1.Service{Spec: spec}
}

// serveNames becomes the name server of the benchmark's namespaces, and gives each name pods of its own.
func (st *stage) serveNames(ctx context.Context) error {
	conn, err := new(net.ListenConfig).ListenPacket(ctx, "udp4", "127.0.0.1:53")
	if err != nil {
		return err
	}
	st.atEnd(func() { _ = conn.Close() })
	go func() {
		numbers, packet := map[dnsmessage.Name]byte{}, make([]byte, 1500)
		for {
			n, from, err := conn.ReadFrom(packet)
			if err != nil {
				return
			}
			var m dnsmessage.Message
			if m.Unpack(packet[:n]) != nil || len(m.Questions) != 1 {
				continue
			}
			asked := m.Questions[0]
			if numbers[asked.Name] == 0 {
				numbers[asked.Name] = byte(len(numbers) + 1)
			}
			m.Response, m.Authoritative = true, true
			for pod := byte(1); pod <= headlessPods && asked.Type == dnsmessage.TypeA; pod++ {
				m.Answers = append(m.Answers, dnsmessage.Resource{
					Header: dnsmessage.ResourceHeader{Name: asked.Name, Class: asked.Class},
					Body:   &dnsmessage.AResource{A: [4]byte{10, 96, 100 + pod, numbers[asked.Name]}},
				})
			}
			answer, _ := m.Pack() // its parts have just been read
			_, _ = conn.WriteTo(answer, from)
		}
	}()

	const system = "/etc/resolv.conf"
	own := st.path("resolv.conf")
	err = os.WriteFile(own, []byte("nameserver 127.0.0.1\n"), 0o600)
	if err := errors.Join(err, unix.Mount(own, system, "", unix.MS_BIND, "")); err != nil {
		return err
	}
	st.atEnd(func() { _ = unix.Unmount(system, 0) })
	return nil
}
