// Package classify says which HTTP and gRPC calls are retried, and which answers count
// against a breaker. Give its Rules to a transport or an interceptor.
package classify

import "github.com/breakwater-dev/breakwater/internal/classify"

// Rules sort requests and answers. Start from Default, and change these fields:
//
//   - RetryMethods may be sent again, as may any request that has an IdempotencyHeader.
//   - RetryStatusCodes and RetryGRPCCodes are worth another attempt.
//   - FailureStatusCodes and FailureGRPCCodes count against the breaker. Nil is every 5xx
//     but 501, and Unavailable, DeadlineExceeded, Internal, Unknown and DataLoss.
type Rules = classify.Rules

// Default returns the rules that the agent has built in.
func Default() Rules { return classify.Default() }
