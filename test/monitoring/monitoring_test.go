//go:build monitoring

// Package monitoring tests config/monitoring. hack/monitoring.sh runs it.
package monitoring

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/yaml"

	"github.com/breakwater-dev/breakwater/test/controlplane"
	"github.com/breakwater-dev/breakwater/test/rig"
	"github.com/breakwater-dev/breakwater/test/stack"
)

func TestMonitoring(t *testing.T) {
	RegisterFailHandler(Fail)
	ctrl.SetLogger(GinkgoLogr)
	klog.SetLogger(GinkgoLogr)
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(250 * time.Millisecond)
	RunSpecs(t, "Monitoring")
}

var ctx = context.Background()

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

func read(path string) string {
	GinkgoHelper()
	return string(must(os.ReadFile(controlplane.Path(path))))
}

// plainRules returns the file that docs/monitoring.md tells users of a plain Prometheus to make.
func plainRules() []byte {
	GinkgoHelper()
	return must(exec.Command("sed", "1,/^spec:/d", controlplane.Path("config/monitoring/alerts.yaml")).Output())
}

// minute is how long one lasts in the rules of the real Prometheus, since some
// conditions take several to be met.
const minute = 3 * time.Second

// spedUp returns rules in which every duration is shortened to fit minute.
func spedUp(rules []byte) []byte {
	return regexp.MustCompile(`\b\d+m\b`).ReplaceAllFunc(rules, func(written []byte) []byte {
		minutes := must(time.ParseDuration(string(written))).Minutes()
		return []byte(model.Duration(minutes * float64(minute)).String())
	})
}

func writeRules(dir string, rules []byte) {
	GinkgoHelper()
	Expect(os.WriteFile(filepath.Join(dir, "rules.yaml"), rules, 0o600)).To(Succeed())
}

type alert struct {
	Alert       string
	Annotations map[string]string
}

func alerts() []alert {
	GinkgoHelper()
	var rule struct {
		Spec struct{ Groups []struct{ Rules []alert } }
	}
	Expect(yaml.Unmarshal([]byte(read("config/monitoring/alerts.yaml")), &rule)).To(Succeed())
	Expect(rule.Spec.Groups).To(ConsistOf(HaveField("Rules", Not(BeEmpty()))))
	return rule.Spec.Groups[0].Rules
}

var _ = Describe("Each alert", func() {
	It("fires when it should, and only then", func() {
		dir, tests := GinkgoT().TempDir(), read("test/monitoring/alerts_test.yaml")
		writeRules(dir, plainRules())
		Expect(os.WriteFile(filepath.Join(dir, "tests.yaml"), []byte(tests), 0o600)).To(Succeed())
		output, err := exec.Command("promtool", "test", "rules", filepath.Join(dir, "tests.yaml")).CombinedOutput()
		Expect(err).NotTo(HaveOccurred(), "%s", output)
		for _, alert := range alerts() {
			Expect(tests).To(ContainSubstring("- alertname: " + alert.Alert + "\n"))
		}
	})

	It("links to its entry in the runbook", func() {
		for _, alert := range alerts() {
			Expect(alert.Annotations["runbook_url"]).To(HaveSuffix("/docs/monitoring.md#" + strings.ToLower(alert.Alert)))
			Expect(read("docs/monitoring.md")).To(ContainSubstring("\n### " + alert.Alert + "\n"))
		}
	})
})

// troubled has a dependency for each kind of trouble, a policy in Observe mode,
// and one whose Service is missing. A word in capitals stands for a port or a URL.
const troubled = `
apiVersion: breakwater.dev/v1alpha1
kind: ResiliencePolicy
metadata: {name: checkout}
spec:
  selector: {matchLabels: {app: checkout}}
  defaults: {retry: {initialDelay: 1ms}}
  dependencies:
  - {name: down, host: 127.0.0.1, port: DOWN, fallback: {static: {}}, circuitBreaker: {openDuration: 1h, scope: Fleet}}
  - {name: flapping, host: 127.0.0.1, port: FLAPPING, retry: {maxAttempts: 1},
     circuitBreaker: {consecutiveFailures: 1, openDuration: 100ms, successThreshold: 1}}
  - {name: narrow, host: 127.0.0.1, port: NARROW, bulkhead: {maxConcurrent: 1}, hedge: {delay: 50ms},
     fault: {percent: 50, delay: 1ms, until: "2999-01-01T00:00:00Z"}}
  - {name: slow, host: 127.0.0.1, port: SLOW, timeouts: {response: 10ms}, circuitBreaker: {disabled: true},
     retry: {budget: {percent: 0, minPerSecond: 1}}}
  - {name: partly, host: 127.0.0.1, port: PARTLY,
     routes: [{name: report, match: {pathPrefix: /report}}, {name: search, match: {pathPrefix: /search}}]}
  - {name: relapsing, host: 127.0.0.1, port: RELAPSING}
  - {name: recovered, host: 127.0.0.1, port: RECOVERED}
  - {name: absent, service: {name: absent}, port: 80, loadBalancing: Endpoints}
  - {name: expiring, host: 127.0.0.1, port: REFUSING, localPort: LOCAL, routes: [{name: all, fallback: {queue: {url: "BROKER", maxAge: 1s}}}]}
  - {name: brokerless, host: brokerless.test, port: 80, routes: [{name: all, fallback: {queue: {url: "nats://127.0.0.1:REFUSING"}}}]}
---
apiVersion: breakwater.dev/v1alpha1
kind: ResiliencePolicy
metadata: {name: trial}
spec:
  selector: {matchLabels: {app: checkout}}
  mode: Observe
  dependencies:
  - {name: observed, host: 127.0.0.1, port: OBSERVED, timeouts: {response: 1ms}}
`

// steadyCalls has the requests that are repeated all along, by the word for their port.
var steadyCalls = map[string][]string{
	"DOWN":     {"/?status=503"},
	"FLAPPING": {"/", "/", "/?status=500"},
	"NARROW":   {"/?delay=100ms", "/?delay=100ms"},
	// The successes keep its retries from being stopped as futile, so the budget runs out.
	"SLOW":      {"/?delay=1s", "/"},
	"OBSERVED":  {"/?delay=20ms"},
	"PARTLY":    {"/", "/report?status=500", "/search", "/search?status=500", "/search?status=500", "/search?status=500"},
	"RELAPSING": {"/"},
	"RECOVERED": {"/"},
}

var _ = Describe("A Prometheus that scrapes as the PodMonitors say", Ordered, ContinueOnFailure, func() {
	var (
		prometheus promv1.API
		namespace  string
		agent      *stack.Agent
		// origins has the URL of each dependency that has a server, by the word for its port.
		origins = map[string]string{}
	)
	BeforeAll(func() {
		dir := GinkgoT().TempDir()
		s := must(stack.Start(ctx, dir))
		DeferCleanup(s.Stop)
		Expect(s.Kubectl("kustomize", controlplane.Path("config/monitoring"))).To(
			And(ContainSubstring("kind: PodMonitor"), ContainSubstring("kind: PrometheusRule"), ContainSubstring("breakwater.json")))

		var words []string
		for word := range steadyCalls {
			server, port := stack.NewUpstream()
			DeferCleanup(server.Close)
			origins[word] = server.URL
			words = append(words, word, port)
		}
		broker := rig.StartBroker(GinkgoTB())
		local := rig.FreePort(GinkgoTB())
		words = append(words, "LOCAL", local.String(), "BROKER", broker.URL(), "REFUSING", rig.FreePort(GinkgoTB()).String())
		namespace = must(s.CreateNamespace(ctx, nil))
		Expect(s.Apply(namespace, strings.NewReplacer(words...).Replace(troubled))).To(Succeed())
		agent = must(s.RunAgent(ctx, namespace, "checkout-0", "checkout"))
		DeferCleanup(agent.Stop)
		load, stop := context.WithTimeout(ctx, 10*time.Minute)
		DeferCleanup(stop)
		for word, targets := range steadyCalls {
			for _, target := range targets {
				go agent.Repeat(load, origins[word]+target)
			}
		}
		caller := rig.NewCaller(GinkgoTB(), local, rig.HTTP1)
		Eventually(caller.Post).WithArguments("/").Should(HaveField("Status", http.StatusAccepted))
		caller.Post("/", "Content-Type: application/grpc-web").WantHeader("Breakwater-Queue-Skipped", "unsupported")
		writeRules(dir, spedUp(plainRules()))
		prometheus = startPrometheus(s, agent, dir)
	})

	query := func(g Gomega, expression string) model.Vector {
		value, _, err := prometheus.Query(ctx, expression, time.Time{})
		g.Expect(err).NotTo(HaveOccurred(), expression)
		return value.(model.Vector)
	}

	It("finds the agent and the operator, and nothing else", func() {
		Eventually(query).WithArguments("up == 1").Should(ConsistOf(
			HaveField("Metric", HaveKeyWithValue(model.LabelName("container"), model.LabelValue("breakwater-agent"))),
			HaveField("Metric", HaveKeyWithValue(model.LabelName("namespace"), model.LabelValue(controlplane.Namespace)))))
		Expect(query(Default, "up")).To(HaveLen(2))
	})

	It("has data for every query of the dashboard", func() {
		var dashboard struct {
			Templating struct {
				List []struct{ Type, Query string }
			}
			Panels []struct {
				Type, Title string
				Targets     []struct{ Expr string }
			}
		}
		Expect(json.Unmarshal([]byte(read("config/monitoring/dashboard.json")), &dashboard)).To(Succeed())
		Expect(dashboard.Panels).NotTo(BeEmpty())
		fill := strings.NewReplacer("$namespace", namespace, "$policy", ".+", "$dependency", ".+", "$__rate_interval", "1m").Replace
		aNumber := HaveField("Value", Satisfy(func(v model.SampleValue) bool { return !math.IsNaN(float64(v)) }))
		for _, panel := range dashboard.Panels {
			Expect(panel).To(Or(HaveField("Type", "row"), HaveField("Targets", Not(BeEmpty()))))
			for _, target := range panel.Targets {
				Eventually(query).WithArguments(fill(target.Expr)).Should(ContainElement(aNumber), panel.Title)
			}
		}
		for _, variable := range dashboard.Templating.List {
			if variable.Type == "query" {
				parts := regexp.MustCompile(`^label_values\((.*), (\w+)\)$`).FindStringSubmatch(fill(variable.Query))
				Expect(query(Default, parts[1])).To(ContainElement(HaveField("Metric", HaveKey(model.LabelName(parts[2])))), variable.Query)
			}
		}
	})

	It("sees the condition of every alert in real trouble, under the policy's namespace", func() {
		for _, alert := range alerts() {
			Eventually(query).WithArguments(fmt.Sprintf(`ALERTS{alertname=%q, namespace=%q, policy="checkout"}`, alert.Alert, namespace)).ShouldNot(BeEmpty(), alert.Alert)
		}
	})

	It("names the route that is open, and the one that fails in part", func() {
		for alert, route := range map[string]string{"BreakwaterBreakerOpen": "report", "BreakwaterBreakerHalfOpen": "search"} {
			Eventually(query).WithArguments(fmt.Sprintf(`ALERTS{alertname=%q, alertstate="firing", dependency="partly"}`, alert)).WithTimeout(40*minute).
				Should(ConsistOf(HaveField("Metric", HaveKeyWithValue(model.LabelName("operation"), model.LabelValue(route)))), alert)
		}
	})

	It("has a bulkhead's limit only where there is one", func() {
		Expect(query(Default, "breakwater_bulkhead_limit")).To(ConsistOf(
			HaveField("Metric", HaveKeyWithValue(model.LabelName("dependency"), model.LabelValue("narrow")))))
	})

	It("calls repeated outages of one operation flapping, and not one outage of many", func() {
		// outage opens the breakers of the paths, and then closes them.
		outage := func(origin string, paths ...string) {
			GinkgoHelper()
			for _, phase := range []struct{ query, rejection string }{{"?status=500", rig.CircuitOpen.Name}, {"", ""}} {
				for _, path := range paths {
					Eventually(func() (string, error) {
						_, header, err := agent.Get(ctx, origin+path+phase.query)
						return header.Get("Breakwater-Error"), err
					}).WithPolling(time.Millisecond).Should(Equal(phase.rejection))
				}
			}
		}
		awaitClosings := func(dependency string, count int) {
			GinkgoHelper()
			Eventually(query).WithArguments(fmt.Sprintf(`breakwater_breaker_transitions_total{dependency=%q, to="Closed"} >= %d`, dependency, count)).ShouldNot(BeEmpty())
		}
		flapped := func(g Gomega, dependency string) model.Vector {
			return query(g, fmt.Sprintf(`count_over_time(ALERTS{alertname="BreakwaterBreakerFlapping", dependency=%q}[10m])`, dependency))
		}

		// The first outage makes the series, from which Prometheus can then see the second.
		outage(origins["RECOVERED"], "/first")
		awaitClosings("recovered", 1)
		paths := []string{"/carts", "/orders", "/prices", "/stock", "/users", "/taxes"}
		outage(origins["RECOVERED"], paths...)
		awaitClosings("recovered", 1+len(paths))

		for count := 1; count <= 12 && len(flapped(Default, "relapsing")) == 0; count++ {
			outage(origins["RELAPSING"], "/orders")
			awaitClosings("relapsing", count)
			time.Sleep(minute) // so that a minute ends with it closed
		}
		Expect(flapped(Default, "relapsing")).NotTo(BeEmpty())
		Expect(flapped(Default, "recovered")).To(BeEmpty())
	})
})
