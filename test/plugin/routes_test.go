package plugin_test

import (
	"context"
	"fmt"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin"
	"github.com/breakwater-dev/breakwater/test/stack"
)

var _ = Describe("With a dependency that fails in part", Ordered, ContinueOnFailure, func() {
	var first, second *stack.Agent
	BeforeAll(func() {
		newNamespace()
		apply(policy("checkout", fmt.Sprintf(`defaults: {retry: {initialDelay: 1ms}}, dependencies: [{name: pay, host: 127.0.0.1, port: %s, routes: [
  {name: quote, match: {pathPrefix: /quote}, fallback: {static: {}}},
  {name: rare, match: {pathPrefix: /rare}, circuitBreaker: {consecutiveFailures: 2, openDuration: 1h}}]}]`, port(upstream))))
		first, second = runAgent("checkout-0"), runAgent("checkout-1")
		life, stop := context.WithTimeout(ctx, 5*time.Minute)
		DeferCleanup(stop)
		for _, target := range []string{"/users/alice?status=500", "/rare?status=500", "/cards"} {
			go first.Repeat(life, upstream+target)
		}
	})

	It("top names what is tripped, and gives a route its own state", func() {
		Eventually(run).WithArguments("top --interval 200ms").Should(show(`TRIPPED\n pay HalfOpen .* GET /users/\*, rare\n`))
		Expect(run("top --by route --interval 200ms")).To(show(`\n pay rare Open `))
	})

	It("status and kubectl get name it", func() {
		Eventually(run).WithArguments("status").Should(show(`degraded`, `pay \S+ Standard HalfOpen 1/2 \S+ Requests\n`,
			`└ GET /users/\* Open 1/2 20 consecutive failures\n`, `└ rare Open 1/2 2 consecutive failures\n`))
		Expect(cluster.Kubectl("-n", namespace, "get", "rp")).To(ContainSubstring("pay[GET /users/* + rare]"))
		Expect(cluster.Kubectl("-n", namespace, "get", "rp,events", "-o", "yaml")).NotTo(ContainSubstring("alice"))
		Expect(run("status --check").Code).To(Equal(plugin.ExitFindings))

		version := stored("checkout").ResourceVersion
		Consistently(stored, 4*time.Second).WithArguments("checkout").Should(HaveField("ResourceVersion", version), "a steady failure writes nothing")
	})

	It("explain gives the breaker of the call that it is asked about", func() {
		Expect(run("explain checkout-0 " + upstream + "/users/bob")).To(show(`Breaker Open: GET /users/\*: 20 consecutive failures\n Others tripped rare\n`))
		Expect(run("explain checkout-0 " + upstream + "/rare")).To(show(`Breaker Open: rare: 2 consecutive`, `circuitBreaker.strategy Classic implied by route rare`))
		Expect(run("explain checkout-0 " + upstream + "/cards")).To(show(`Breaker Closed\n Others tripped GET /users/\*, rare\n`, `circuitBreaker.strategy Adaptive built-in`))
	})

	It("open, close, bypass and reset change one route", func() {
		Expect(run("open checkout pay/quote --wait")).To(show(`pay/quote is held open for 30m`, `fallback at once`, `In effect in 2 of 2 pods`))
		Expect(call(second, 1, upstream+"/quote")).To(Equal("200 static"))
		Expect(call(second, 1, upstream+"/cards")).To(Equal("200"))

		Expect(run("close checkout pay/rare --wait")).To(show(`pay/rare is held closed`))
		Expect(call(first, 1, upstream+"/rare")).To(Equal("200"))
		Eventually(run).WithArguments("status").Should(show(`└ quote .*held open, \d+m left\n`, `└ rare held closed, \d+m left\n`))
		Expect(run("explain checkout-0 " + upstream + "/rare")).To(show(`Breaker held closed`))

		Expect(run("open checkout pay/rare")).To(show(`There is no fallback`))
		Expect(run("open checkout pay")).To(show(`pay is held open`))
		Expect(run("bypass checkout pay/quote --wait")).To(show(`pay/quote is bypassed`))
		Expect(stored("checkout").Annotations).NotTo(HaveKey(v1alpha1.OverridePrefix + "pay.rare"))
		Expect(call(second, 1, upstream+"/quote?status=503")).To(Equal("503"))
		Expect(call(second, 1, upstream+"/cards")).To(Equal("503 circuit-open"))

		Expect(run("reset checkout pay/quote --wait")).To(show(`pay/quote now follows its dependency, which is held open`))
		Expect(call(second, 1, upstream+"/quote")).To(Equal("200 static"))
		Expect(run("reset checkout pay/quote")).To(failWith("no override of its own: reset pay"))
		Expect(run("reset checkout pay --wait")).To(show(`pay follows the policy again`))
		Expect(call(second, 1, upstream+"/quote")).To(Equal("200"))
		Expect(run("open checkout pay/users")).To(failWith(`no route "users" (it has quote, rare)`))
	})

	It("completion offers routes to the overrides alone", func() {
		apply(policy("writer", `dependencies: [{name: plain, host: a.test, port: 80}, {name: queued, host: b.test, port: 80,
  routes: [{name: r, fallback: {queue: {url: "nats://nats.test:4222"}}}]}]`))
		for words, want := range map[string]string{"open checkout": "pay\npay/quote\npay/rare\nall\n", "queue list writer": "queued\n"} {
			var out strings.Builder
			line := strings.Fields("kubectl_complete-breakwater " + words + " --kubeconfig " + cluster.Kubeconfig + " -n " + namespace)
			Expect(plugin.Run(ctx, append(line, ""), nil, &out, GinkgoWriter)).To(BeZero())
			Expect(out.String()).To(Equal(want + ":4\n"))
		}
	})
})
