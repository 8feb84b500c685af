// Package resilience protects calls to a dependency with timeouts, retries,
// circuit breakers, a rate limit and a bulkhead. It runs the same code as
// Breakwater's agent, and knows nothing of Kubernetes.
//
// Make a [Guard] for each dependency, and give it to [Do], to the transport in
// resiliencehttp or to the interceptor in resiliencegrpc. The rules apply in one
// order, outside in: total timeout, breaker, rate limit, bulkhead, retry, attempt
// timeouts. Errors are an [*Error], and match their [Cause] under errors.Is.
//
// [Breaker], [Bulkhead] and [Retry] also work on their own. Everything here is safe
// for concurrent use. In any configuration, a field that is zero takes its built-in
// value; write [Off] for a limit that should not apply.
package resilience
