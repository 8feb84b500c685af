package sweep

import (
	"fmt"
	"math"
	"testing"
	"time"
)

// verdict compares one case's runs with and without protection.
type verdict struct {
	t *testing.T
	traffic
	direct, agent tally
	// allowance is how many more calls the protected app may lose.
	allowance float64
}

func (v *verdict) String() string {
	return fmt.Sprintf("%v, size %.2f: lost %.1f%% direct and %.1f%% protected; of the watched calls %.1f%% and %.1f%%; %.2f attempts a call, %.2f in the first 5 s",
		v.traffic, v.size, 100*v.direct.loss(), 100*v.agent.loss(), 100*v.direct.watchedLoss(), 100*v.agent.watchedLoss(),
		share(v.agent.attempts, v.agent.calls), share(v.agent.earlyAttempts, v.agent.earlyCalls))
}

func (v *verdict) want(holds bool, target string) {
	v.t.Helper()
	if !holds {
		v.t.Errorf("want %s\n%v", target, v)
	}
}

// allowLag allows for the calls of the time that a breaker takes to find a recovery.
func (v *verdict) allowLag(lag time.Duration) { v.allowance = withNoise(v.perSecond * lag.Seconds()) }

// allowPoints allows for so many more calls in a hundred.
func (v *verdict) allowPoints(points float64) {
	v.allowance = math.Ceil(points / 100 * float64(v.direct.calls))
}

// withNoise adds to a mean count of random events what chance may add.
func withNoise(mean float64) float64 { return mean + 3*math.Sqrt(mean) + 1 }
