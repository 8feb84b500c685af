//go:build e2e

package e2e

import (
	"net/http"
	"os"
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/test/e2e/remote"
)

// page is a document whose examples are run.
type page string

// blocks returns the contents of its fenced blocks in a language.
func (p page) blocks(language string) (contents []string) {
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(string(p), -1) {
		contents = append(contents, match[1])
	}
	return contents
}

// lasting returns what is the same each time that a command runs: all but times,
// column widths, and the digits of what top measures. Units stay.
func lasting(command, output string) string {
	varying := `\d{4}-\d\d-\d\dT\S+Z|\S+ left`
	switch strings.Fields(command)[2] {
	case "top":
		varying = ` \d[\d.]*`
	case "status":
		varying = `\d[\dm]*[ms] `
	}
	output = regexp.MustCompile(varying).ReplaceAllString(output, " … ")
	return regexp.MustCompile(` +`).ReplaceAllString(output, " ")
}

var _ = Describe("The kubectl plugin", Ordered, func() {
	const slowReviews = "http://reviews/latest?delay=1500ms"
	var (
		s                sandbox
		server, checkout pod
		checkouts        []pod
		examples         []string
		policy           string
	)
	// runNext runs the walkthrough's next example, until it prints what the page shows.
	runNext := func(verb string) {
		GinkgoHelper()
		command, shown, _ := strings.Cut(strings.TrimPrefix(examples[0], "$ "), "\n")
		examples = examples[1:]
		Expect(command).To(HavePrefix("kubectl breakwater " + verb))
		args := strings.Fields(strings.NewReplacer("shop", s.name, "checkout-x7k2p", checkout.Name).Replace(command))[1:]
		Eventually(func() string {
			printed := strings.NewReplacer(s.name, "shop", checkout.Name, "checkout-x7k2p").Replace(kubectl(args...))
			GinkgoWriter.Printf("$ %s\n%s", command, printed)
			return lasting(command, printed)
		}).Should(Equal(lasting(command, shown)))
	}

	BeforeAll(func() {
		text, err := os.ReadFile("docs/incident.md")
		Expect(err).NotTo(HaveOccurred())
		examples, policy = page(text).blocks("console"), page(text).blocks("yaml")[0]

		s = newSandbox()
		s.expose("inventory", "payments")
		s.expose("reviews", "payments")
		s.apply(policy)
		server = s.dependency("payments")
		Eventually(s.admitted).WithArguments("checkout").Should(haveAgent())
		checkouts = s.startAll("checkout", 2)
		checkout = checkouts[0]
		for _, p := range checkouts {
			for _, url := range []string{"http://payments/", "http://inventory/", slowReviews} {
				ask(p, remote.StartLoad{Call: remote.Call{URL: url}})
			}
		}
		s.awaitCondition("checkout", v1alpha1.ConditionEnforced, v1alpha1.ReasonEnforced)
	})

	It("leads from a slow service to a mitigation, as docs/incident.md shows", func() {
		runNext("status")
		runNext("top")
		runNext("open")
		Expect(checkout.get(slowReviews + "&id=spared")).To(And(haveStatus(http.StatusOK), HaveField("Degraded", "static")))
		Expect(server.arrivals("spared")).To(BeZero())
		runNext("top")
		runNext("explain")

		s.apply(strings.Replace(policy, "tier: BestEffort", "tier: BestEffort\n    timeouts: {total: 300ms}", 1))
		runNext("reset")
		Expect(checkout.get(slowReviews)).To(HaveField("Degraded", "static"))
		s.awaitStatus("checkout", haveBreaker("reviews", v1alpha1.BreakerOpen))
	})

	It("names a route that fails beside one that works, as docs/incident.md shows", func() {
		for _, p := range checkouts {
			ask(p, remote.StartLoad{Call: remote.Call{URL: "http://payments/refunds?status=503"}})
		}
		runNext("status")
		Expect(examples).To(BeEmpty())
		Expect(checkout.get("http://payments/")).To(haveStatus(http.StatusOK))
	})

	It("explains an open breaker, and holds it closed", func() {
		Eventually(s.plugin).WithArguments("explain", checkout.Name, "reviews").Should(MatchRegexp(`Breaker +Open: .*timeout(?s).*timeouts.total +300ms +dependency`))
		s.plugin("close", "checkout", "reviews", "--wait")
		Eventually(checkout.get).WithArguments("http://reviews/?id=admitted").Should(HaveField("Pod", server.Name))
		Expect(checkout.get(slowReviews)).To(HaveField("Degraded", "static"))
	})

	It("switches every rule off, until the override expires", func() {
		s.plugin("bypass", "checkout", "all", "--wait")
		Expect(checkout.flaky("http://payments")).To(beUntouched())
		Expect(checkout.get(slowReviews)).To(HaveField("Pod", server.Name))

		s.plugin("bypass", "checkout", "all", "--for", "1s")
		Eventually(checkout.flaky).WithArguments("http://payments").Should(beRetried())
	})

	It("recommends limits that the API server accepts", func() {
		patch := s.plugin("recommend", "checkout", "--min-calls", "50")
		Expect(patch).To(MatchRegexp(`# inventory: 99.9% of \d+ calls took at most`))
		kubectl("-n", s.name, "patch", "resiliencepolicy", "checkout", "--type", "json", "--patch", patch)
		Expect(s.plugin("explain", checkout.Name, "inventory")).To(MatchRegexp(`timeouts.response +\S+ +dependency(?s).*bulkhead.maxConcurrent +10 +dependency`))
	})
})
