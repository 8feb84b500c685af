// Package plugin_test runs kubectl-breakwater against a real API server, operator and agents.
package plugin_test

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin"
	"github.com/breakwater-dev/breakwater/test/stack"
)

var (
	ctx       = context.Background()
	cluster   *stack.Stack
	namespace string
	// upstream is the dependency "pay" of checkout, and other the dependency "reviews".
	upstream, other string
)

func TestPlugin(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(30 * time.Second)
	SetDefaultEventuallyPollingInterval(50 * time.Millisecond)
	RunSpecs(t, "Plugin")
}

var _ = BeforeSuite(func() {
	ctrl.SetLogger(GinkgoLogr)
	klog.SetLogger(GinkgoLogr)
	cluster = must(stack.Start(ctx, GinkgoT().TempDir()))
	DeferCleanup(cluster.Stop)
	for _, address := range []*string{&upstream, &other} {
		server, _ := stack.NewUpstream()
		DeferCleanup(server.Close)
		*address = server.URL
	}
})

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

func newNamespace() { namespace = must(cluster.CreateNamespace(ctx, nil)) }

// policy returns one that selects the app of the same name.
func policy(name, spec string) string {
	return fmt.Sprintf("---\n{apiVersion: breakwater.dev/v1alpha1, kind: ResiliencePolicy, metadata: {name: %s}, spec: {selector: {matchLabels: {app: %[1]s}}, %s}}\n", name, spec)
}

func port(address string) string { return address[strings.LastIndexByte(address, ':')+1:] }

// checkout returns a policy with the dependencies "pay" and "reviews".
func checkout() string {
	return policy("checkout", fmt.Sprintf(`defaults: {retry: {initialDelay: 1ms}, circuitBreaker: {openDuration: 1h}}, dependencies: [
  {name: pay, host: 127.0.0.1, port: %s, tier: Critical, routes: [{name: quote, match: {pathPrefix: /quote}, timeouts: {idle: 1m}}, {name: rare, match: {pathPrefix: /rare}}]},
  {name: reviews, host: 127.0.0.1, port: %s, tier: BestEffort, fallback: {static: {body: "[]"}}}]`, port(upstream), port(other)))
}

func apply(manifests string, flags ...string) {
	GinkgoHelper()
	Expect(cluster.Apply(namespace, manifests, flags...)).To(Succeed())
}

func runAgent(name string) *stack.Agent {
	GinkgoHelper()
	agent := must(cluster.RunAgent(ctx, namespace, name, "checkout"))
	DeferCleanup(agent.Stop)
	return agent
}

// call makes n calls through an agent, and returns the last one's status and the agent's headers.
func call(agent *stack.Agent, n int, address string) (answer string) {
	GinkgoHelper()
	for range n {
		status, header, err := agent.Get(ctx, address)
		Expect(err).NotTo(HaveOccurred())
		answer = strings.TrimSpace(fmt.Sprint(status, " ", header.Get("Breakwater-Error"), header.Get("Breakwater-Degraded"), header.Get("Breakwater-Attempts")))
	}
	return answer
}

func stored(name string) *v1alpha1.ResiliencePolicy {
	GinkgoHelper()
	p := &v1alpha1.ResiliencePolicy{}
	Expect(cluster.Client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, p)).To(Succeed())
	return p
}

// result is what a command printed. Runs of blanks are reduced to one.
type result struct {
	Out, Err string
	Code     int
}

func commandLine(words string) []string {
	verb, rest, _ := strings.Cut(words, " ")
	return append([]string{"kubectl-breakwater", verb, "--kubeconfig", cluster.Kubeconfig, "-n", namespace}, strings.Fields(rest)...)
}

func run(words string) result { return runWith("", words) }

func runWith(stdin, words string) result {
	var stdout, stderr strings.Builder
	code := plugin.Run(ctx, commandLine(words), strings.NewReader(stdin), &stdout, &stderr)
	GinkgoWriter.Printf("$ kubectl breakwater %s\n%s%s", words, &stdout, &stderr)
	return result{regexp.MustCompile(` +`).ReplaceAllString(stdout.String(), " "), stderr.String(), code}
}

// follow starts a command that goes on until the spec ends.
func follow(words string) *gbytes.Buffer {
	life, interrupt := context.WithCancel(ctx)
	out, ended := gbytes.NewBuffer(), make(chan int, 1)
	go func() { ended <- plugin.Run(life, commandLine(words), nil, out, out) }()
	DeferCleanup(func() {
		interrupt()
		Eventually(ended).Should(Receive(Equal(plugin.ExitOK)))
	})
	return out
}

func decode[T any](r result) (value T) {
	GinkgoHelper()
	Expect(r.Code).To(BeZero(), r.Err)
	Expect(json.Unmarshal([]byte(r.Out), &value)).To(Succeed())
	return value
}

// show matches a command that succeeds and prints all of the patterns.
func show(patterns ...string) OmegaMatcher {
	matchers := []OmegaMatcher{HaveField("Code", plugin.ExitOK)}
	for _, pattern := range patterns {
		matchers = append(matchers, HaveField("Out", MatchRegexp(pattern)))
	}
	return And(matchers...)
}

func failWith(message string) OmegaMatcher {
	return And(HaveField("Code", plugin.ExitError), HaveField("Err", ContainSubstring(message)))
}
