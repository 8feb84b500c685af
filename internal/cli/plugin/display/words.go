package display

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/rule"
)

// None stands for a limit or a feature that is off.
const None = "none"

// Duration writes a duration as a policy would: "5m", not "5m0s".
func Duration(d time.Duration) string {
	text := d.String()
	for _, whole := range []string{"m0s", "h0m"} {
		if strings.HasSuffix(text, whole) {
			text = text[:len(text)-2]
		}
	}
	return text
}

// Limit is Duration for a timeout, where zero means that there is none.
func Limit(d time.Duration) string {
	if d == 0 {
		return None
	}
	return Duration(d)
}

// Places writes a bulkhead's limit.
func Places(limit int) string {
	if limit == rule.Unlimited {
		return None
	}
	return strconv.Itoa(limit)
}

// HasLimit reports whether a bulkhead can ever be full. If not, no call waits in its queue.
func HasLimit(bulkhead rule.Bulkhead) bool {
	return bulkhead.MaxConcurrent != rule.Unlimited || bulkhead.MinConcurrent > 0
}

// Count writes "1 pod" or "2 pods".
func Count[N ~int | ~int32 | ~int64](n N, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprint(n, " ", many)
}

// Target writes where a dependency is, with a Service as "name.namespace".
func Target(target agentconfig.Target) string {
	if labels := strings.Split(target.Host, "."); len(labels) > 2 && slices.Contains(target.Aliases, labels[0]+"."+labels[1]) {
		target.Host = labels[0] + "." + labels[1]
	}
	return target.String()
}

// Destination is Target for a dependency as a policy in that namespace writes it.
func Destination(dep *v1alpha1.Dependency, namespace string) string {
	host := dep.Host
	if dep.Service != nil {
		host = dep.Service.Name + "." + cmp.Or(dep.Service.Namespace, namespace)
	}
	var ports []string
	for _, port := range dep.Ports {
		ports = append(ports, port.String())
	}
	return net.JoinHostPort(host, cmp.Or(strings.Join(ports, ","), strconv.Itoa(int(dep.Port))))
}

// Breaker returns a breaker's state in its colour.
func Breaker(state v1alpha1.BreakerState) Text {
	styles := map[v1alpha1.BreakerState]Style{v1alpha1.BreakerClosed: Good, v1alpha1.BreakerHalfOpen: Warning, v1alpha1.BreakerOpen: Bad}
	return cmp.Or(styles[state], Faint).Text(string(state))
}

// IsReasonOf reports whether a dependency's reason is that of one of its operations or
// addresses, which an agent writes as "GET /report: 20 consecutive failures".
func IsReasonOf(reason, part string) bool { return strings.HasPrefix(reason, part+": ") }

// Override writes such as "held open, 29m left".
func Override(override agentconfig.Override, now time.Time) string {
	left := override.Until.Sub(now).Round(time.Second)
	if left > 2*time.Minute {
		left = left.Round(time.Minute)
	}
	return fmt.Sprintf("%s, %s left", Forced(override.State), Duration(left))
}

// Forced writes what an override makes of a dependency.
func Forced(state agentconfig.OverrideState) string {
	if state == agentconfig.OverrideBypass {
		return "bypassed"
	}
	return "held " + strings.ToLower(string(state))
}

// Match writes the requests that a route takes, such as "GET,HEAD /v1" or
// "/items/{id}?full=1 with X-Tier: gold". A whole path with no {name} is marked "exactly".
func Match(route agentconfig.Route) string {
	text := cmp.Or(route.Path, route.PathPrefix, "/")
	if route.Path != "" && !strings.Contains(route.Path, "{") {
		text = "exactly " + text
	}
	if len(route.Query) > 0 {
		text += "?" + strings.Join(valueMatches(route.Query, "="), "&")
	}
	if len(route.Headers) > 0 {
		text += " with " + strings.Join(valueMatches(route.Headers, ": "), ", ")
	}
	return strings.TrimSpace(strings.Join(route.Methods, ",") + " " + text)
}

func valueMatches(matches []agentconfig.ValueMatch, separator string) (texts []string) {
	for _, match := range matches {
		text := match.Name
		if match.Value != "" {
			text += separator + match.Value
		}
		texts = append(texts, text)
	}
	return texts
}

// Owner names a ServicePolicy as its layer is named.
func Owner(owner *v1alpha1.ServicePolicy) string {
	return v1alpha1.ServicePolicyKind + " " + owner.Namespace + "/" + owner.Name
}

// maxListed keeps a list to a few lines, though allServices may stand for a thousand names.
const maxListed = 20

// List joins names with commas, and counts those beyond the first twenty.
func List(names []string) string {
	if len(names) > maxListed {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:maxListed], ", "), len(names)-maxListed)
	}
	return strings.Join(names, ", ")
}

// Writes returns the methods that are not safe in the sense of RFC 9110, section 9.2.1.
func Writes(methods []string) []string {
	return slices.DeleteFunc(slices.Clone(methods), func(method string) bool {
		return slices.Contains([]string{http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace}, method)
	})
}

// Number writes a number with the digits that it needs, and no exponent.
func Number(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) }

// Fault describes an injected fault.
func Fault(fault rule.Fault) string {
	effect := fmt.Sprint("status ", fault.Status)
	if fault.Delay > 0 {
		effect = "a delay of " + Duration(fault.Delay)
	}
	return fmt.Sprintf("%s on %s%% of attempts until %s", effect, Number(fault.Percent), fault.Until.Format(time.RFC3339))
}
