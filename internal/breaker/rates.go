package breaker

import (
	"fmt"

	"github.com/breakwater-dev/breakwater/internal/rule"
	"github.com/breakwater-dev/breakwater/internal/window"
)

// counted returns what one call adds to a window.
func counted(failed, slow bool) window.Counts {
	counts := window.Counts{Calls: 1}
	if failed {
		counts.Failures = 1
	}
	if slow {
		counts.Slow = 1
	}
	return counts
}

func overFailureRate(config *rule.Breaker, recent window.Counts) bool {
	return recent.Failures*100 >= recent.Calls*config.FailureRatePercent
}

// tooManyFailed returns why the failure rate trips a breaker, or "".
func tooManyFailed(config *rule.Breaker, recent window.Counts) string {
	if recent.Calls < config.MinimumCalls || !overFailureRate(config, recent) {
		return ""
	}
	return fmt.Sprintf("%d of %d calls failed in %s", recent.Failures, recent.Calls, config.Window)
}

// tooManySlow returns why the slow-call rate trips a breaker, or "".
func tooManySlow(config *rule.Breaker, recent window.Counts) string {
	if recent.Calls < config.MinimumCalls || config.SlowCallDuration == 0 || recent.Slow*100 < recent.Calls*config.SlowCallRatePercent {
		return ""
	}
	return fmt.Sprintf("%d of %d calls took longer than %s", recent.Slow, recent.Calls, config.SlowCallDuration)
}

func inARow(failures int) string { return fmt.Sprintf("%d consecutive failures", failures) }

const reachableAgain = "the dependency accepts connections again"
