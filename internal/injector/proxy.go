package injector

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/render"
)

const proxyHost = "127.0.0.1"

var proxyAddress = net.JoinHostPort(proxyHost, strconv.Itoa(agentconfig.ProxyPort))

// directHosts spells out the well-known members of agentconfig.NeverCaptured,
// since many clients match no CIDR, and adds the API server.
var directHosts = []string{
	"localhost", "127.0.0.1", "::1",
	"169.254.169.254", "169.254.170.2", "169.254.170.23", "fd00:ec2::254", "fd00:ec2::23", "metadata.google.internal",
	"kubernetes.default.svc", "$(KUBERNETES_SERVICE_HOST)",
}

func noProxy() []string {
	hosts := slices.Clone(directHosts)
	for _, prefix := range agentconfig.NeverCaptured() {
		switch {
		case prefix.IsSingleIP() && !slices.Contains(hosts, prefix.Addr().String()):
			hosts = append(hosts, prefix.Addr().String())
		case prefix.Addr().Is4() && !prefix.IsSingleIP(): // some clients cannot parse an IPv6 CIDR
			hosts = append(hosts, prefix.String())
		}
	}
	return hosts
}

// useProxy points a container's HTTP clients at the agent.
func (m *Mutation) useProxy(container *corev1.Container, path string) {
	if hasEnv(container, "HTTP_PROXY", "http_proxy") {
		m.Warnings = append(m.Warnings, render.Warning{
			Reason:  v1alpha1.ReasonCaptureBypassed,
			Message: fmt.Sprintf("container %q sets its own HTTP_PROXY, so only its calls to a localPort reach the agent: remove the variable or use localPort", container.Name),
		})
		return
	}
	url := "http://" + proxyAddress
	added := []corev1.EnvVar{{Name: "HTTP_PROXY", Value: url}, {Name: "http_proxy", Value: url}}
	added = append(added, grpcProxy(container)...)
	// This would also have Node obey an HTTPS proxy that it has ignored so far.
	if !hasEnv(container, "NODE_USE_ENV_PROXY", "HTTPS_PROXY", "https_proxy") {
		added = append(added, corev1.EnvVar{Name: "NODE_USE_ENV_PROXY", Value: "1"})
	}

	// Clients differ in which spelling they prefer, so each gets the app's list.
	for _, names := range [][2]string{{"NO_PROXY", "no_proxy"}, {"no_proxy", "NO_PROXY"}} {
		own, other := lastEnv(container, names[0]), lastEnv(container, names[1])
		value := strings.Join(noProxy(), ",")
		if from := cmp.Or(own+1, other+1) - 1; from >= 0 {
			value = extended(container.Env[from], ",", value)
		}
		added = m.setEnv(container, path, added, corev1.EnvVar{Name: names[0], Value: value})
	}

	if value, ok := javaProxyOptions(container); ok {
		added = m.setEnv(container, path, added, corev1.EnvVar{Name: javaOptions, Value: value})
	}
	appendAll(m, path+"/env", len(container.Env), added)
}

// grpcProxy keeps the clients that are built on gRPC's C core off the agent. They
// fall back from grpc_proxy to https_proxy to http_proxy, and behind a proxy they
// neither resolve names nor balance. An empty grpc_proxy means no proxy.
func grpcProxy(container *corev1.Container) []corev1.EnvVar {
	switch {
	case hasEnv(container, "grpc_proxy", "https_proxy"):
		return nil
	case len(container.EnvFrom) > 0:
		// That may set https_proxy. If not, this stays unexpanded, and gRPC logs and ignores it.
		return []corev1.EnvVar{{Name: "grpc_proxy", Value: "$(https_proxy)"}}
	}
	return []corev1.EnvVar{{Name: "grpc_proxy"}}
}

// extended returns the variable's value, or a reference to it, followed by more.
func extended(variable corev1.EnvVar, separator, more string) string {
	switch {
	case variable.ValueFrom != nil:
		return "$(" + variable.Name + ")" + separator + more
	case variable.Value == "":
		return more
	case variable.Value == "*": // it means "every host" only on its own
		return variable.Value
	}
	return variable.Value + separator + more
}

// setEnv replaces a literal value in place. Otherwise it adds to the variables
// that will be appended, where the last of a name wins.
func (m *Mutation) setEnv(container *corev1.Container, path string, added []corev1.EnvVar, variable corev1.EnvVar) []corev1.EnvVar {
	own := lastEnv(container, variable.Name)
	if own < 0 || container.Env[own].ValueFrom != nil {
		return append(added, variable)
	}
	set(m, fmt.Sprintf("%s/env/%d/value", path, own), variable.Value)
	return added
}

func hasEnv(container *corev1.Container, names ...string) bool {
	return slices.ContainsFunc(container.Env, func(variable corev1.EnvVar) bool { return slices.Contains(names, variable.Name) })
}

func lastEnv(container *corev1.Container, name string) int {
	for i, variable := range slices.Backward(container.Env) {
		if variable.Name == name {
			return i
		}
	}
	return -1
}
