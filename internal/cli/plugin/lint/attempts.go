package lint

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/display"
	"github.com/breakwater-dev/breakwater/internal/render"
)

// choices holds, for each value that competes for a call's time, the layer in which someone
// wrote it. It is nil for one that is built in or from a preset.
type choices struct{ attempts, delay, response, total *render.Layer }

func choicesIn(layers []render.Layer) (c choices) {
	for i := range layers {
		layer := &layers[i]
		choose := func(choice **render.Layer, written bool) {
			switch {
			case written && layer.Preset():
				*choice = nil
			case written:
				*choice = layer
			}
		}
		choose(&c.attempts, layer.Written.Retry.MaxAttempts != 0)
		choose(&c.delay, layer.Written.Retry.InitialDelay != "")
		choose(&c.response, layer.Written.Timeouts.Response != "")
		choose(&c.total, layer.Written.Timeouts.Total != "")
	}
	return c
}

func (c choices) layers() []*render.Layer {
	return []*render.Layer{c.attempts, c.delay, c.response, c.total}
}

// origins names the layer of each choice, unless all are in the last one.
func (c choices) origins(last *render.Layer) string {
	var texts []string
	elsewhere := false
	for i, name := range []string{"retry.maxAttempts", "retry.initialDelay", "timeouts.response", "timeouts.total"} {
		if layer := c.layers()[i]; layer != nil {
			texts = append(texts, name+" from "+layer.Name)
			elsewhere = elsewhere || layer != last
		}
	}
	if !elsewhere {
		return ""
	}
	return fmt.Sprintf(" (%s)", strings.Join(texts, ", "))
}

// attemptsThatCannotFit speaks only if a layer that is to blame made one of the choices. It speaks
// of attempts that time out only where two of attempts, response and total were chosen: the
// built-in values leave room for three attempts only if they fail fast.
func attemptsThatCannotFit(rules agentconfig.Rules, layers []render.Layer, toBlame func(*render.Layer) bool, at *field.Path) []remark {
	attempts, total, response := rules.Retry.MaxAttempts, rules.Timeouts.Total, rules.Timeouts.Response
	chosen := choicesIn(layers)
	if total == 0 || !slices.ContainsFunc(chosen.layers(), func(layer *render.Layer) bool { return layer != nil && toBlame(layer) }) {
		return nil
	}
	origins := chosen.origins(&layers[len(layers)-1])
	if fit := attemptsWithin(rules, 0); fit < attempts {
		return []remark{say(at, "the delays between attempts leave time for only %d of %d within timeouts.total %s: shorten the delays, or lower retry.maxAttempts%s",
			fit, attempts, display.Duration(total), origins)}
	}
	deliberate := chosen.attempts != nil && (chosen.response != nil || chosen.total != nil) || chosen.response != nil && chosen.total != nil
	if fit := attemptsWithin(rules, response); fit < attempts && deliberate {
		return []remark{say(at, "if attempts time out after %s, only %d of %d can start within timeouts.total %s: raise that, or lower timeouts.response or retry.maxAttempts%s",
			display.Duration(response), fit, attempts, display.Duration(total), origins)}
	}
	return nil
}

// attemptsWithin counts those that start within the total timeout if each takes
// that long and no delay has jitter.
func attemptsWithin(rules agentconfig.Rules, each time.Duration) int {
	retry, left := rules.Retry.Retry, rules.Timeouts.Total
	retry.JitterPercent = 0
	for n := 1; n < rules.Retry.MaxAttempts; n++ {
		if left = max(0, left-each) - retry.Delay(n-1); left <= 0 {
			return n
		}
	}
	return rules.Retry.MaxAttempts
}
