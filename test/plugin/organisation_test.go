package plugin_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin"
	plugincluster "github.com/breakwater-dev/breakwater/internal/cli/plugin/cluster"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/plugintest"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/recommend"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/traffic"
	"github.com/breakwater-dev/breakwater/test/stack"
)

var _ = Describe("In an organisation", Ordered, func() {
	var (
		agent *stack.Agent
		// billing is the namespace of the Service "ledger", and dependency its name in the policy.
		billing, dependency, ledger string
		callers, owners             string
	)
	inBilling := func(words string) result { return run(words + " -n " + billing) }

	BeforeAll(func() {
		billing = must(cluster.CreateNamespace(ctx, nil))
		namespace = must(cluster.CreateNamespace(ctx, map[string]string{"plugin-test": "prod"}))
		dependency = "ledger." + billing + "." + port(upstream)
		ledger = "http://ledger." + billing + ":" + port(upstream)
		callers = policy("checkout", "allServices: {namespaces: ["+billing+"]}")
		owners = plugintest.Defaults("org", "namespaceSelector: {matchLabels: {plugin-test: prod}}, defaults: {timeouts: {response: 3s}}") +
			plugintest.Owner("ledger, namespace: "+billing, `retry: {maxAttempts: 2}, routes: [{name: quote, match: {path: "/accounts/{id}/quote"}, timeouts: {response: 4s}}]`) +
			plugintest.Service("ledger, namespace: "+billing, "{port: "+port(upstream)+"}") + plugintest.Service("plain, namespace: "+billing, "{port: 80}")
		Expect(cluster.Apply(billing, owners)).To(Succeed())
		DeferCleanup(func() { must(cluster.Kubectl("delete", "resiliencedefaults", "org")) })
		apply(callers)
		agent = runAgent("checkout-0")
	})

	It("explain and matrix name the layers, and agree with the operator and with files", func() {
		Eventually(run).WithArguments("explain checkout-0 " + ledger + "/accounts/7/quote").Should(And(
			show(`from allServices`, `timeouts.response 4s route quote of ServicePolicy \S+/ledger`, `retry.maxAttempts 2 ServicePolicy`),
			Not(HaveField("Out", ContainSubstring("Warning")))))
		layers := run("matrix -o layers")
		Expect(layers).To(show(`plain.\S+ timeouts.response 3s ResilienceDefaults org`))
		Expect(runWith(callers, "render -f - --with-cluster -o layers")).To(Equal(layers))
		Expect(runWith(callers+strings.Replace(owners, "3s", "7s", 1), "matrix -f - --with-cluster -o layers")).To(show(`timeouts.response 7s ResilienceDefaults org`))
		absent := policy("typo", "dependencies: [{name: a, service: {name: legder, namespace: "+billing+"}, port: 80}]")
		Expect(runWith(absent, "lint -f - --with-cluster")).To(show(`legder does not exist`))
	})

	It("open, close, bypass and reset of a Service have reached its callers by the time that --wait returns", func() {
		Expect(inBilling("open service/ledger --for 1h --wait")).To(show(`Service \S+/ledger is held open for 1h`, `In effect for 1 of 1 calling policy`))
		Expect(call(agent, 1, ledger)).To(Equal("503 circuit-open"))
		Eventually(run).WithArguments("status").Should(show(`ledger.\S+ ledger.\S+:\d+ Standard Open .*held open, 1h left; overridden by ServicePolicy`, `also covers 1 other port`))
		Expect(run("explain checkout-0 " + ledger)).To(show(`Breaker held open`, `Warning: ServicePolicy \S+: annotation`))
		Expect(run("reset checkout --wait")).To(And(show(`In effect in 1 of 1`), HaveField("Err", ContainSubstring("still applies"))))
		Expect(inBilling("reset service/ledger/quote")).To(failWith("has no override of its own"))

		Expect(inBilling("bypass svc/ledger --wait")).To(show(`bypassed`, `1 of 1`))
		Expect(inBilling("close service/ledger quote --wait")).To(show(`route quote is held closed`, `1 of 1`))
		Expect(inBilling("reset service/ledger/quote")).To(show(`now follows its Service, which is bypassed`))
		Expect(inBilling("reset service/ledger --wait")).To(show(`follows its callers' policies again`, `1 of 1`))
		Expect(inBilling("reset service/ledger")).To(show(`has no override`))

		Expect(inBilling("open service/ledger/quote --wait")).To(show(`1 of 1`))
		Expect(call(agent, 1, ledger+"/accounts/7/quote")).To(Equal("503 circuit-open"))
		Expect(run("status")).To(show(`└ quote .*held open`))
		Expect(inBilling("reset service/ledger --wait")).To(show(`1 of 1`))
	})

	It("a caller overrides a discovered dependency and an owner's route, and that wins", func() {
		watch := follow("status -w")
		Expect(run("open checkout " + dependency + "/quote --wait")).To(show(`In effect in 1 of 1`))
		Expect(call(agent, 1, ledger+"/accounts/7/quote")).To(Equal("503 circuit-open"))
		Eventually(watch).Should(gbytes.Say(`└ quote .*held open`))
		Expect(run("open checkout " + dependency + " --wait")).To(show(`In effect in 1 of 1`))
		Expect(inBilling("close service/ledger --wait")).To(And(show(`0 of 1 calling`), HaveField("Err", ContainSubstring("an override of its own"))))
		Expect(call(agent, 1, ledger)).To(Equal("503 circuit-open"))
		Expect(run("reset checkout --wait")).To(show(`In effect`))
	})

	It("a user who may read only policies is told what is missing", func() {
		must(cluster.Kubectl("-n", namespace, "create", "role", "caller", "--verb", "get,list,watch,patch", "--resource", "pods,configmaps,resiliencepolicies"))
		must(cluster.Kubectl("-n", namespace, "create", "rolebinding", "caller", "--role", "caller", "--user", "caller"))
		Eventually(run).WithArguments("matrix --as caller").Should(And(show(),
			HaveField("Err", MatchRegexp(`(?s)may not list Services.*may not list ServicePolicies.*Namespace \S+ was not read`))))
		Expect(run("explain checkout-0 --as caller " + ledger)).To(show(`Warning: you may not list Services`))
		Expect(run("status --as caller")).To(And(show(regexp.QuoteMeta(dependency)), HaveField("Err", ContainSubstring("may not list Services"))))

		// The owner's override, which this user cannot read, comes back after the reset.
		Expect(run("open checkout all --wait --as caller")).To(show(`In effect in 1 of 1`))
		Expect(run("reset checkout --wait --as caller")).To(show(`In effect in 1 of 1`))
	})

	It("an owner who may not read the callers still sets the override", func() {
		must(cluster.Kubectl("-n", billing, "create", "role", "owner", "--verb", "list,patch", "--resource", "servicepolicies"))
		must(cluster.Kubectl("-n", billing, "create", "rolebinding", "owner", "--role", "owner", "--user", "owner"))
		Eventually(inBilling).WithArguments("open service/ledger --wait --as owner").Should(And(failWith("the annotation is saved"), failWith("kubectl get servicepolicy")))
		Eventually(call).WithArguments(agent, 1, ledger).Should(Equal("503 circuit-open"))
		Expect(inBilling("reset service/ledger --wait")).To(show(`1 of 1`))
	})

	It("says what to do if a Service has no ServicePolicy, and that works", func() {
		refusal := inBilling("open service/plain")
		Expect(refusal).To(failWith("has no ServicePolicy"))
		Expect(inBilling("reset service/plain")).To(show(`no ServicePolicy, and so no override`))
		Expect(cluster.Apply(billing, strings.Split(refusal.Err, "'")[1])).To(Succeed())
		Expect(inBilling("open service/plain --wait")).To(show(`1 of 1`))
		Expect(call(agent, 1, "http://plain."+billing)).To(Equal("503 circuit-open"))

		Expect(run("open service/ledger")).To(failWith("give the Service's namespace with -n"))
		Expect(inBilling("open service/ledger/qoute")).To(failWith(`no route "qoute" (it has quote)`))
		Expect(inBilling("open service/")).To(failWith("write service/NAME"))
	})

	It("completes Services, discovered dependencies and owners' routes", func() {
		complete := func(namespace string, args ...string) string {
			var out strings.Builder
			line := append([]string{"kubectl_complete-breakwater", "open", "--kubeconfig", cluster.Kubeconfig, "-n", namespace}, args...)
			Expect(plugin.Run(ctx, line, nil, &out, GinkgoWriter)).To(BeZero())
			return out.String()
		}
		Expect(complete(billing, "serv")).To(Equal("service/ledger\nservice/plain\n:4\n"))
		Expect(complete(billing, "service/ledger/")).To(Equal("service/ledger/quote\n:4\n"))
		Expect(complete(namespace, "checkout", "led")).To(Equal(fmt.Sprintf("%s\n%[1]s/quote\n:4\n", dependency)))
	})

	It("top shows a discovered dependency", func() {
		life, stop := context.WithTimeout(ctx, time.Minute)
		defer stop()
		go agent.Repeat(life, "http://plain."+billing)
		Eventually(run).WithArguments("top --interval 200ms").Should(show(`plain.\S+.80 Open [\d.]+`))
	})
})

var _ = It("recommend names a discovered dependency in a patch that kubectl applies", func() {
	newNamespace()
	apply(policy("checkout", "allServices: {}") + plugintest.Service("a", "{port: 80}") + plugintest.Service("b", "{name: redis, port: 6379}") + plugintest.Service("idle", "{port: 80}"))
	// No Service can be reached from here, so the traffic is given.
	sample := traffic.Sample{Series: map[traffic.Key]*traffic.Series{}}
	for _, name := range []string{"a.80", "b.6379"} {
		sample.Series[traffic.Key{Policy: "checkout", Dependency: name}] = &traffic.Series{
			Counts: traffic.Counts{Calls: 10, Latency: traffic.Histogram{0.5: 10}}, Gauges: traffic.Gauges{Peak: 6},
		}
	}
	checkout := stored("checkout")
	objects := must(must(plugincluster.New(must(clientcmd.BuildConfigFromFlags("", cluster.Kubeconfig)))).Related(ctx, []*v1alpha1.ResiliencePolicy{checkout}, ""))
	patch := must(must(recommend.For(checkout, objects.Environment(namespace, time.Now()), []traffic.Sample{sample}, 10)).YAML())
	Expect(patch).NotTo(ContainSubstring("idle"))
	must(cluster.Kubectl("-n", namespace, "patch", "rp", "checkout", "--type", "json", "--patch", patch))
	Expect(run("matrix")).To(show(`a.80 a.\S+:80 Standard 2s 1s 15s .* 12 none`, `b.6379 b.\S+:6379 \(TCP\) .* 12 none`, `idle.80`))
})

var _ = It("A cluster without the newer kinds still gives results, and says so", func() {
	newNamespace()
	apply(policy("web", "dependencies: [{name: a, service: {name: a}, port: 80}]"))
	// Removing the CRDs would break the other specs, so a proxy asks for a kind that the API server lacks.
	config := must(clientcmd.BuildConfigFromFlags("", cluster.Kubeconfig))
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(config.Host)))
	proxy.Transport = must(rest.TransportFor(config))
	proxy.FlushInterval = -1
	older := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.URL.Path = regexp.MustCompile(`servicepolicies|resiliencedefaults`).ReplaceAllString(r.URL.Path, "unknownkinds")
		proxy.ServeHTTP(w, r)
	}))
	DeferCleanup(older.Close)
	server := " --server " + older.URL
	Expect(run("matrix" + server)).To(And(show(`a a.\S+:80 Standard`), HaveField("Err", ContainSubstring("no ResilienceDefaults or ServicePolicy kind"))))
	Expect(run("open web a --wait" + server)).To(show(`In effect`))
	Expect(run("open service/a" + server)).To(failWith("the cluster has no ServicePolicy kind"))
})

var _ = It("lint reads anchors and merge keys as kubectl does", func() {
	newNamespace()
	manifest := policy("merged", `dependencies: [&base {name: a, host: a.test, port: 80, timeouts: {total: 9s}},
  {<<: *base, name: b, host: b.test}, {port: 81, <<: [{name: c, host: c.test}, *base]}]`)
	apply(manifest)
	Expect(runWith(manifest, "matrix -f -")).To(And(show(`c c.test:8\d Standard 2s \S+ 9s`), Equal(run("matrix"))))
})
