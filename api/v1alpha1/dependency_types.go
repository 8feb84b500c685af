package v1alpha1

import "k8s.io/apimachinery/pkg/util/intstr"

// Dependency is one target and the rules for calls to it.
//
// +kubebuilder:validation:XValidation:rule="self.name != 'all'",fieldPath=".name",message="'all' is reserved for the override annotation"
// +kubebuilder:validation:XValidation:rule="!has(self.tls) || has(self.localPort)",fieldPath=".tls",message="tls needs localPort, so that no failure can put plaintext on the network"
// +kubebuilder:validation:XValidation:rule="!has(self.localPort) || !has(self.host) || !self.host.startsWith('*')",fieldPath=".localPort",message="a wildcard host has no address to forward a localPort to"
// +kubebuilder:validation:XValidation:rule="!has(self.protocol) || self.protocol != 'TCP' || !has(self.routes)",fieldPath=".routes",message="routes need protocol HTTP, not TCP"
// +kubebuilder:validation:XValidation:rule="!has(self.protocol) || self.protocol != 'TCP' || !has(self.retry) || !(has(self.retry.statusCodes) || has(self.retry.grpcCodes) || has(self.retry.methods) || has(self.retry.idempotencyHeader) || has(self.retry.maxBodySize))",fieldPath=".retry",message="statusCodes, grpcCodes, methods, idempotencyHeader and maxBodySize need protocol HTTP, not TCP"
// +kubebuilder:validation:XValidation:rule="!has(self.protocol) || self.protocol != 'TCP' || !has(self.circuitBreaker) || !(has(self.circuitBreaker.failureStatusCodes) || has(self.circuitBreaker.failureGrpcCodes))",fieldPath=".circuitBreaker",message="failureStatusCodes and failureGrpcCodes need protocol HTTP, not TCP"
// +kubebuilder:validation:XValidation:rule="!has(self.protocol) || self.protocol != 'TCP' || !has(self.fallback) || !(has(self.fallback.cache) || has(self.fallback.static))",fieldPath=".fallback",message="cache and static need protocol HTTP, not TCP"
// +kubebuilder:validation:XValidation:rule="!has(self.protocol) || self.protocol != 'TCP' || !has(self.tls) || !has(self.tls.preserveHost)",fieldPath=".tls",message="preserveHost needs protocol HTTP, not TCP"
// +kubebuilder:validation:XValidation:rule="!has(self.tier) || self.tier != 'Critical' || !has(self.fallback) || !(has(self.fallback.cache) || has(self.fallback.static))",fieldPath=".fallback",message="a Critical dependency returns its errors: remove cache and static, or lower the tier"
// +kubebuilder:validation:XValidation:rule="!has(self.tier) || self.tier != 'Critical' || !has(self.routes) || self.routes.all(r, !has(r.fallback) || !(has(r.fallback.cache) || has(r.fallback.static)))",fieldPath=".routes",message="a Critical dependency returns its errors: remove fallback.cache and fallback.static, or lower the tier"
// +kubebuilder:validation:XValidation:rule="!has(self.protocol) || self.protocol != 'TCP' || !has(self.hedge)",fieldPath=".hedge",message="hedge needs protocol HTTP, not TCP"
// +kubebuilder:validation:XValidation:rule="!has(self.protocol) || self.protocol != 'TCP' || !has(self.fault) || !has(self.fault.status)",fieldPath=".fault",message="status needs protocol HTTP, not TCP: use delay"
// +kubebuilder:validation:XValidation:rule="!has(self.protocol) || self.protocol != 'TCP' || !has(self.bulkhead) || !has(self.bulkhead.adaptive)",fieldPath=".bulkhead",message="adaptive needs protocol HTTP, not TCP, since it follows the latency of requests"
// +kubebuilder:validation:XValidation:rule="!has(self.loadBalancing) || self.loadBalancing != 'Endpoints' || has(self.service)",fieldPath=".loadBalancing",message="Endpoints needs a service, not a host"
// +kubebuilder:validation:XValidation:rule="!has(self.protocol) || self.protocol != 'TCP' || !has(self.connections)",fieldPath=".connections",message="connections needs protocol HTTP, not TCP, whose connections are never shared"
// +kubebuilder:validation:XValidation:rule="!has(self.loadBalancing) || self.loadBalancing != 'Endpoints' || !has(self.connections) || self.connections == 'Shared'",fieldPath=".connections",message="loadBalancing: Endpoints shares connections among callers: remove it or PerCaller"
// +kubebuilder:validation:XValidation:rule="!has(self.fallback) || !has(self.fallback.queue)",fieldPath=".fallback.queue",message="belongs on a route, which names the writes that may be delivered late"
// +kubebuilder:validation:XValidation:rule="has(self.port) != has(self.ports)",message="needs exactly one of port and ports"
// +kubebuilder:validation:XValidation:rule="!has(self.ports) || !has(self.localPort)",fieldPath=".localPort",message="a localPort forwards to one port: write port, not ports"
// +kubebuilder:validation:XValidation:rule="!has(self.ports) || !has(self.loadBalancing) || self.loadBalancing != 'Endpoints'",fieldPath=".loadBalancing",message="Endpoints balances one port: write port, not ports"
// +kubebuilder:validation:XValidation:rule="!has(self.host) || !self.host.contains('://')",fieldPath=".host",message="takes a name and not a URL: for https://api.example.com write host: api.example.com and port: 443"
type Dependency struct {
	// The name in status, metrics, logs and the override annotation.
	// +required
	Name Name `json:"name"`

	Destination `json:",inline"`

	// The port that the app dials. Write this or `ports`.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	Port int32 `json:"port,omitempty"`

	// Several ports that share the dependency's rules and limits: numbers, or the names of a
	// Service's ports.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:XValidation:rule="type(self) in [string] || self >= 1 && self <= 65535",message="must be from 1 to 65535, or the name of a Service's port"
	Ports []intstr.IntOrString `json:"ports,omitempty"`

	// `HTTP` covers HTTP/1.x, h2c, gRPC and WebSocket, and makes each request a
	// call. `TCP` makes each connection a call. Default: `HTTP`; traffic that
	// turns out to be TLS or another protocol is handled as TCP.
	// +optional
	Protocol Protocol `json:"protocol,omitempty"`

	// Also serves the dependency on 127.0.0.1 at this port, for apps that are
	// pointed at it. Ports 14300 to 14309 are the agent's own. Default: none.
	// +optional
	// +kubebuilder:validation:Minimum=1024
	// +kubebuilder:validation:Maximum=65535
	// +kubebuilder:validation:XValidation:rule="self < 14300 || self > 14309",message="ports 14300 to 14309 are the agent's own"
	LocalPort int32 `json:"localPort,omitempty"`

	// Makes the agent originate TLS, so that request rules work on HTTPS APIs.
	// The app sends plaintext to `localPort`, which is required. Default: none.
	// +optional
	TLS *TLS `json:"tls,omitempty"`

	// How much the caller needs the dependency. `Critical` trips its breaker at
	// 30% failures and refuses cached and static answers. `BestEffort` makes one
	// attempt, since nobody should wait for it. Default: `Standard`.
	// +optional
	Tier Tier `json:"tier,omitempty"`

	// A preset for the connect, response and total timeouts: `Internal` 500ms,
	// 1s, 3s; `Database` 500ms, 500ms, 2s; `External` 2s, 5s, 15s; `LongRunning`
	// 2s, 10m, 15m. Default: none.
	// +optional
	Profile Profile `json:"profile,omitempty"`

	Rules `json:",inline"`

	// Who picks the Service's pod. With `Endpoints` the agent does, by load, and
	// ejects pods that fail or are slow. Default: `ClusterIP`, which leaves it to
	// the node.
	// +optional
	LoadBalancing LoadBalancing `json:"loadBalancing,omitempty"`

	// Who uses a connection to an HTTP dependency. With `PerCaller` it belongs to one
	// of the app's connections, and what happens to one happens to the other. `Shared`
	// pools them, which saves handshakes for an app that connects for each call. It is
	// unsafe if the server ties a login or other state to a connection. Default:
	// `PerCaller`, or `Shared` with `loadBalancing: Endpoints`.
	// +optional
	Connections Connections `json:"connections,omitempty"`

	// Bounds how often each pod calls the dependency. Default: none.
	// +optional
	RateLimit *RateLimit `json:"rateLimit,omitempty"`

	// Sends a second attempt if the first is slow, and takes the first good answer.
	// Only calls that are safe to retry are hedged, and the retry budget pays.
	// Default: none, since it adds load.
	// +optional
	Hedge *Hedge `json:"hedge,omitempty"`

	// Injects errors or delays beneath retries and the breaker, to test the policy
	// and the app. Default: none.
	// +optional
	Fault *Fault `json:"fault,omitempty"`

	// Answers for a call that is rejected or finally fails, tried in the order
	// failover, cache, queue, static. Default: none, so the caller gets the error.
	// +optional
	Fallback Fallback `json:"fallback,omitzero"`

	// Requests with rules of their own. The first route that matches wins. All
	// routes share the dependency's rate limit, bulkhead and retry budget.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=256
	Routes []Route `json:"routes,omitempty"`
}

// Destination is a Service or a host.
// +kubebuilder:validation:XValidation:rule="has(self.service) != has(self.host)",message="needs exactly one of service and host"
type Destination struct {
	// A Service, whichever of its names or addresses the app uses.
	// +optional
	Service *ServiceReference `json:"service,omitempty"`

	// A DNS name, a wildcard such as `*.example.com`, an IP address, or a range such as
	// `10.4.0.0/24`, with no scheme or port.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^((\*\.)?[-_a-zA-Z0-9]+(\.[-_a-zA-Z0-9]+)*\.?|[0-9a-fA-F]*:[0-9a-fA-F]*:[0-9a-fA-F:.]*|[0-9a-fA-F:.]+/[0-9]{1,3})$`
	Host string `json:"host,omitempty"`
}

// ServiceReference names a Service.
type ServiceReference struct {
	// The Service's name.
	// +required
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Name string `json:"name"`

	// The Service's namespace. Default: the policy's.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Namespace string `json:"namespace,omitempty"`
}

// TLS configures the TLS that the agent originates.
type TLS struct {
	// The name that is sent as SNI and verified. Default: the dependency's host,
	// or its Service's fully qualified name.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[-_.:a-zA-Z0-9]+$`
	ServerName string `json:"serverName,omitempty"`

	// A Secret whose `ca.crt` holds the roots to trust. New contents are picked
	// up live; a new name needs new pods. Default: the public roots.
	// +optional
	CASecret SecretName `json:"caSecret,omitempty"`

	// A Secret whose `tls.crt` and `tls.key` identify the caller. New contents
	// are picked up live; a new name needs new pods. Default: none.
	// +optional
	ClientCertSecret SecretName `json:"clientCertSecret,omitempty"`

	// Keeps the app's Host header. Default: false, since the app dials
	// 127.0.0.1 and the server expects its own name.
	// +optional
	PreserveHost bool `json:"preserveHost,omitempty"`
}

// Protocol says what a call is.
// +kubebuilder:validation:Enum=HTTP;TCP
type Protocol string

// The protocols.
const (
	ProtocolHTTP Protocol = "HTTP"
	ProtocolTCP  Protocol = "TCP"
)

// Tier says how much a caller needs a dependency.
// +kubebuilder:validation:Enum=Critical;Standard;BestEffort
type Tier string

// The tiers.
const (
	TierCritical   Tier = "Critical"
	TierStandard   Tier = "Standard"
	TierBestEffort Tier = "BestEffort"
)

// Profile is a preset of timeouts.
// +kubebuilder:validation:Enum=Internal;Database;External;LongRunning
type Profile string

// The profiles.
const (
	ProfileInternal    Profile = "Internal"
	ProfileDatabase    Profile = "Database"
	ProfileExternal    Profile = "External"
	ProfileLongRunning Profile = "LongRunning"
)

// Fallbacks returns the fallbacks written on the dependency and on its routes.
func (d *Dependency) Fallbacks() []Fallback {
	all := []Fallback{d.Fallback}
	for i := range d.Routes {
		all = append(all, d.Routes[i].Fallback)
	}
	return all
}
