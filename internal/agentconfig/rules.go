package agentconfig

import (
	"time"

	"github.com/breakwater-dev/breakwater/internal/rule"
)

// Route gives some of a dependency's requests rules of their own. The first
// route that matches wins.
type Route struct {
	Name string `json:"name"`
	Match
	// Idempotent lets a request be sent again whatever its method.
	Idempotent bool `json:"idempotent,omitempty"`
	// Streaming makes a call an established stream once its response begins.
	Streaming bool `json:"streaming,omitempty"`
	// Owners says that the Service's owner wrote the route. Such routes come last. If the first
	// of them that matches a write is Unrepeatable, that is never sent again, whichever route takes it.
	Owners       bool  `json:"owners,omitempty"`
	Unrepeatable bool  `json:"unrepeatable,omitempty"`
	Rules        Rules `json:"rules"`
	// Breaker, unless nil, gives the route breakers of its own in place of the
	// dependency's. Override, unless nil, replaces the dependency's.
	Breaker  *Breaker  `json:"circuitBreaker,omitempty"`
	Override *Override `json:"override,omitempty"`
	// SharesStatic stands, only between Encode and Decode, for the static
	// answer of the dependency, so that its body is written once.
	SharesStatic bool `json:"sharesStatic,omitempty"`
}

// Match selects requests. A request must satisfy every member that is not empty.
type Match struct {
	// PathPrefix matches whole path segments: "/v1" matches "/v1" and "/v1/a" but not "/v10".
	PathPrefix string `json:"pathPrefix,omitempty"`
	// Path matches the whole path. A segment in braces stands for any one.
	Path    string       `json:"path,omitempty"`
	Methods []string     `json:"methods,omitempty"`
	Headers []ValueMatch `json:"headers,omitempty"`
	Query   []ValueMatch `json:"query,omitempty"`
}

// ValueMatch is a header or a query parameter. An empty Value matches any.
type ValueMatch struct {
	Name  string `json:"name"`
	Value string `json:"value,omitempty"`
}

// Rules are what a route may override.
type Rules struct {
	Timeouts rule.Timeouts `json:"timeouts"`
	// GRPCTimeouts replace Timeouts on gRPC calls, until a method has proved to be unary.
	GRPCTimeouts rule.Timeouts `json:"grpcTimeouts" explain:"-"`
	Retry        Retry         `json:"retry"`
	Hedge        rule.Hedge    `json:"hedge,omitzero" explain:",requests"`
	Fault        rule.Fault    `json:"fault,omitzero"`
	Fallback     Fallback      `json:"fallback,omitzero"`
}

// Retry adds to a rule.Retry which requests and answers are retried.
type Retry struct {
	rule.Retry
	StatusCodes []int `json:"statusCodes,omitempty" explain:",always,requests"`
	// GRPCCodes are numeric: Unavailable is 14.
	GRPCCodes         []int    `json:"grpcCodes,omitempty" explain:",always,grpc"`
	Methods           []string `json:"methods,omitempty" explain:",always,requests"`
	IdempotencyHeader string   `json:"idempotencyHeader,omitempty" explain:",requests"`
	MaxBodyBytes      int64    `json:"maxBodyBytes" explain:"maxBodySize,requests,size"`
	// Budget belongs to the dependency: only the one in its own Rules counts.
	Budget rule.Budget `json:"budget,omitzero" explain:",always"`
}

// Breaker adds to a rule.Breaker which answers are failures, and who else may open it.
type Breaker struct {
	rule.Breaker
	// FleetQuorumPercent, unless zero, is the share of the policy's pods whose
	// open breakers open those of the rest.
	FleetQuorumPercent int `json:"fleetQuorumPercent,omitempty" explain:"quorumPercent"`
	// FailureStatusCodes, when nil, is every 5xx but 501.
	FailureStatusCodes []int `json:"failureStatusCodes,omitzero" explain:",requests"`
	// FailureGRPCCodes, when nil, is Unavailable, DeadlineExceeded, Internal,
	// Unknown and DataLoss.
	FailureGRPCCodes []int `json:"failureGrpcCodes,omitzero" explain:",grpc"`
}

// Fallback holds the answers for a call that is rejected or finally fails.
// A nil member is not tried.
type Fallback struct {
	Failover *Target `json:"failover,omitempty"`
	Cache    *Cache  `json:"cache,omitempty" explain:",requests"`
	Queue    *Queue  `json:"queue,omitempty" explain:",requests"`
	Static   *Static `json:"static,omitempty" explain:",requests"`
}

// Cache keeps the last good answer to each GET. A dependency's routes share
// one store, of the largest MaxBytes among them.
type Cache struct {
	MaxStale      time.Duration `json:"maxStale"`
	MaxBytes      int64         `json:"maxBytes" explain:"maxSize,size"`
	IgnoreHeaders []string      `json:"ignoreHeaders,omitempty"`
}

// Static is a fixed answer. On gRPC, Body is the one response message.
type Static struct {
	Status  int               `json:"status"`
	Headers map[string]string `json:"headers,omitempty"`
	Body    []byte            `json:"body,omitempty"`
	// AnyMethod answers more than GET and HEAD. It is set when the answer was
	// written on the route itself.
	AnyMethod bool `json:"anyMethod,omitempty"`
}
