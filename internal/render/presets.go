package render

import (
	"time"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/classify"
	"github.com/breakwater-dev/breakwater/internal/rule"
)

const (
	defaultMaxBodyBytes  = 1 << 20
	defaultCacheBytes    = 8 << 20
	defaultCacheMaxStale = 10 * time.Minute

	maxRoutes      = 256
	maxStaticBytes = 128 << 10
	maxCacheBytes  = 1 << 30
	// maxBodyBytes is what all of an agent's replay buffers share.
	maxBodyBytes = agentconfig.MaxReplayBytes
)

var tiers = map[v1alpha1.Tier]v1alpha1.Rules{
	v1alpha1.TierCritical:   {CircuitBreaker: v1alpha1.CircuitBreaker{BreakerRules: v1alpha1.BreakerRules{FailureRatePercent: 30}}},
	v1alpha1.TierBestEffort: {Retry: v1alpha1.Retry{RetryRules: v1alpha1.RetryRules{MaxAttempts: 1}}},
}

var profiles = map[v1alpha1.Profile]v1alpha1.Timeouts{
	v1alpha1.ProfileInternal:    {Connect: "500ms", Response: "1s", Total: "3s"},
	v1alpha1.ProfileDatabase:    {Connect: "500ms", Response: "500ms", Total: "2s"},
	v1alpha1.ProfileExternal:    {Connect: "2s", Response: "5s", Total: "15s"},
	v1alpha1.ProfileLongRunning: {Connect: "2s", Response: "10m", Total: "15m"},
}

// grpcCodes holds each status at the index that is its number on the wire.
var grpcCodes = []v1alpha1.GRPCCode{
	"OK", "Canceled", "Unknown", "InvalidArgument", "DeadlineExceeded", "NotFound", "AlreadyExists",
	"PermissionDenied", "ResourceExhausted", "FailedPrecondition", "Aborted", "OutOfRange",
	"Unimplemented", "Internal", "Unavailable", "DataLoss", "Unauthenticated",
}

// builtIn returns the bottom layer, which sets every value but the breaker's. Those
// depend on the strategy, and so on later layers.
func builtIn() settings {
	limits, retried := rule.DefaultTimeouts(), classify.Default()
	return settings{
		timeouts: timeouts{
			connect:  timeout{limit: limits.Connect},
			response: timeout{limit: limits.Response},
			total:    timeout{limit: limits.Total},
			idle:     timeout{limit: limits.Idle},
		},
		retry: agentconfig.Retry{
			Retry:        rule.DefaultRetry(),
			StatusCodes:  retried.RetryStatusCodes,
			GRPCCodes:    retried.RetryGRPCCodes,
			Methods:      retried.RetryMethods,
			MaxBodyBytes: defaultMaxBodyBytes,
			Budget:       rule.DefaultBudget(),
		},
		bulkhead: rule.DefaultBulkhead(),
	}
}
