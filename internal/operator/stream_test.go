package operator_test

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"io"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	corev1 "k8s.io/api/core/v1"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/agent/source"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
)

// rawStream is a caller that need not behave as an agent does.
type rawStream struct {
	*tls.Conn
	reader *bufio.Reader
}

func dialOperator(address string) (*tls.Conn, error) {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(must(plane.OperatorCA(ctx))))
	return tls.Dial("tcp", address, &tls.Config{RootCAs: roots, ServerName: agentconfig.OperatorName})
}

func openStream(hello agentconfig.Hello) *rawStream {
	GinkgoHelper()
	conn := must(dialOperator(primary.options.StreamListen))
	DeferCleanup(func() { conn.Close() })
	Expect(conn.SetDeadline(time.Now().Add(20 * time.Second))).To(Succeed())
	Expect(agentconfig.WriteMessage(conn, hello)).To(Succeed())
	return &rawStream{Conn: conn, reader: bufio.NewReader(conn)}
}

func helloWith(token string) agentconfig.Hello {
	return agentconfig.Hello{Token: token, Version: agentconfig.Version, Fields: agentconfig.KnownFields()}
}

func (s *rawStream) notice() agentconfig.Notice {
	GinkgoHelper()
	return must(agentconfig.ReadMessage[agentconfig.Notice](s.reader, agentconfig.MaxMessageBytes))
}

func (s *rawStream) snapshot() (policies []agentconfig.Policy) {
	GinkgoHelper()
	for range s.notice().Snapshot.Documents {
		policies = append(policies, must(agentconfig.Decode(bytes.NewReader(must(s.reader.ReadBytes('\n'))))).Policies...)
	}
	return policies
}

func tripped(revision, reason string) agentconfig.Report {
	return agentconfig.Report{State: &agentconfig.State{Policies: []agentconfig.PolicyState{{
		Name: "checkout", Revision: revision,
		Dependencies: []agentconfig.DependencyState{{Name: "payments", Breaker: agentconfig.BreakerOpen, Reason: reason}},
	}}}}
}

var _ = Describe("The stream", func() {
	It("gives a caller that proves no pod no policy, and no say in status", func() {
		pod, _ := protect()
		before := policy("checkout")()
		deleted := run(&corev1.Pod{ObjectMeta: objectMeta("deleted"), Spec: checkoutPod("").Spec})
		deletedToken := tokenOf(deleted)
		Expect(api.Delete(ctx, deleted)).To(Succeed())
		ancient := helloWith(tokenOf(pod))
		ancient.Version = 0

		for _, attempt := range []struct {
			hello   agentconfig.Hello
			refusal string
		}{
			{helloWith(""), "no token"},
			{helloWith("nonsense"), "not a valid one"},
			{helloWith(must(plane.Token(ctx, pod, "another.audience"))), "not a valid one"},
			{helloWith(tokenOf(checkoutPod(""))), "not bound to a pod"},
			{helloWith(deletedToken), "not a valid one|does not exist"},
			{ancient, "document version 0"},
		} {
			stream := openStream(attempt.hello)
			Expect(stream.notice().Refusal).To(MatchRegexp(attempt.refusal))
			_ = agentconfig.WriteMessage(stream, tripped(before.Status.Revision, "")) // the stream may be closed already
			rest, _ := io.ReadAll(stream.reader)
			Expect(rest).To(BeEmpty())
		}
		Consistently(policy("checkout")).Should(HaveField("ResourceVersion", before.ResourceVersion))
	})

	It("keeps a pod from policies that do not select it, whatever its name and labels", func() {
		protect()
		before := policy("checkout")()
		twin, neighbour := checkoutPod("one"), checkoutPod("neighbour")
		twin.Namespace, neighbour.Labels = must(plane.CreateNamespace(ctx, nil)), nil
		for _, pod := range []*corev1.Pod{twin, neighbour} {
			stream := openStream(helloWith(tokenOf(run(pod))))
			Expect(stream.snapshot()).To(BeEmpty())
			Expect(agentconfig.WriteMessage(stream, tripped(before.Status.Revision, ""))).To(Succeed())
		}
		Consistently(policy("checkout")).Should(HaveField("ResourceVersion", before.ResourceVersion))
	})

	It("ends when its pod is deleted", func() {
		pod, agent := protect()
		Expect(api.Delete(ctx, pod)).To(Succeed())
		Eventually(agent.log).Should(gbytes.Say("no stream to the operator"))
		Eventually(policy("checkout")).Should(HaveField("Status.Agents", "0/0"))
		Expect(agent.policyNames()).To(ConsistOf("checkout"), "a pod that is shutting down keeps its rules")
	})

	It("cuts a report's text short, and refuses one that is too large", func() {
		pod, agent := protect()
		agent.Stop()
		stream := openStream(helloWith(tokenOf(pod)))
		revision := stream.snapshot()[0].Revision
		Expect(agentconfig.WriteMessage(stream, tripped(revision, "a\x1b[2J\nb"+strings.Repeat("c", 100_000)))).To(Succeed())
		Eventually(policy("checkout")).Should(HaveField("Status.Dependencies", ConsistOf(HaveField("Reason", MatchRegexp(`^a \[2J bc{1,400}…$`)))))

		_ = agentconfig.WriteMessage(stream, tripped(revision, strings.Repeat("c", agentconfig.MaxMessageBytes))) // it may be cut off
		Expect(stream.notice().Refusal).To(ContainSubstring("too long"))
	})

	It("reads a hasty agent slowly, and answers its heartbeats", func() {
		pod, agent := protect()
		agent.Stop()
		began, stream := time.Now(), openStream(helloWith(tokenOf(pod)))
		stream.snapshot()
		must(io.WriteString(stream, strings.Repeat("{}\n", 30)))
		for range 30 {
			Expect(stream.notice()).To(BeZero())
		}
		Expect(time.Since(began)).To(BeNumerically(">", 900*time.Millisecond), "10 a second, after a burst of 20")
	})

	It("sends an older agent only the fields that it knows, and names the rest in status", func() {
		pod, agent := protect()
		agent.Stop()
		apply("checkout", payments+"- {name: recs, host: recs.test, port: 80, fallback: {cache: {}, static: {}}}")
		hello := helloWith(tokenOf(pod))
		delete(hello.Fields["policies"]["dependencies"]["rules"]["fallback"], "cache")
		stream := openStream(hello)
		sent := stream.snapshot()[0]
		Expect(sent.Dependencies[1].Rules.Fallback).To(And(HaveField("Cache", BeNil()), HaveField("Static", Not(BeNil()))))
		Expect(agentconfig.WriteMessage(stream, tripped(sent.Revision, ""))).To(Succeed())
		Eventually(policy("checkout")).Should(And(haveCondition("Ready", "True", "Delivered"),
			notBeEnforced(v1alpha1.ReasonAgentOutdated, "dependencies.rules.fallback.cache")))
	})

	It("says in status that an older agent lacks a route's override, as the plugin expects", func() {
		pod, agent := protect()
		agent.Stop()
		apply("checkout", payments+"- {name: recs, host: recs.test, port: 80, routes: [{name: top}]}")
		mergePatch(policy("checkout")(), `metadata: {annotations: {%srecs.top: "Open until 2999-01-01T00:00:00Z"}}`, v1alpha1.OverridePrefix)
		Eventually(policy("checkout")).Should(notBeEnforced(v1alpha1.ReasonOverridden))
		hello := helloWith(tokenOf(pod))
		delete(hello.Fields["policies"]["dependencies"]["routes"], "override")
		stream := openStream(hello)
		Expect(agentconfig.WriteMessage(stream, tripped(stream.snapshot()[0].Revision, ""))).To(Succeed())
		Eventually(policy("checkout")).Should(notBeEnforced(v1alpha1.ReasonOverridden, "dependencies.routes.override"))
	})

	It("is not opened to an operator that the agent cannot verify", func() {
		pod, _ := protect()
		agent := startAgent(tokenOf(pod), source.Options{OperatorCA: string(plane.Config.CAData)})
		Eventually(agent.log).Should(gbytes.Say("unknown authority"))
		Expect(agent.Policies()).To(BeEmpty())
	})
})
