package main

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/breakwater-dev/breakwater/test/e2e/remote"
)

// A call is served if it gets a 200 within the deadline. The slow pod takes longer.
const (
	badPodCallsPerSecond, badPodCallers = 300, 50
	badPodWarmUp, badPodLength          = 2 * time.Second, 30 * time.Second
	badPodDeadline, badPodDelay         = 500 * time.Millisecond, time.Second
)

// badPod has three callers of five real pods: one goes by the ClusterIP, one by an
// HAProxy in its own pod that is given the five addresses, and one by the agent.
// The bad pod stays ready, and its 500 is retried by none of them.
var badPod = scenario{
	name: "badpod", title: "One pod of five fails or is slow, on real pods",
	run: func(ctx context.Context, s *stage) ([]row, error) {
		if err := s.runBadPodCluster(ctx); err != nil {
			return nil, err
		}
		// Each fault has a Service of its own, so that it finds nothing ejected.
		failing, err := playBadPod(ctx, "failing", 8001, remote.Misbehave{Status: http.StatusInternalServerError})
		if err != nil {
			return nil, err
		}
		slow, err := playBadPod(ctx, "slow", 8002, remote.Misbehave{Delay: badPodDelay})
		if err != nil {
			return nil, err
		}
		metrics, err := kubectl(ctx, "", "get", "--raw", "/api/v1/namespaces/default/pods/agent:14302/proxy/metrics")
		closed := !strings.Contains(metrics, "breakwater_breaker_transitions_total")
		cell := func(i int) string {
			return fmt.Sprintf("%.2f%% if it fails, %.2f%% if it is slow", failing[i], slow[i])
		}
		breaker := map[bool]string{true: "; the breaker stays closed", false: "; the breaker opens"}[closed]
		lost := func(i int) float64 { return 100 - (failing[i]+slow[i])/2 }
		return []row{{
			direct: cell(0), haproxy: cell(1), agent: cell(2) + breaker,
			target: "99.9% served, and the breaker stays closed", met: min(failing[2], slow[2]) >= 99.9 && closed,
			halved: halved(lost(2), lost(0), lost(1)),
		}}, err
	},
}

// playBadPod returns the percentage that each caller was served during the fault.
func playBadPod(ctx context.Context, service string, haproxyPort int, fault remote.Misbehave) (served [3]float64, err error) {
	offerAll := func(length time.Duration) error {
		var group errgroup.Group
		for i, caller := range []struct{ pod, url string }{
			{"direct", "http://" + service}, {"haproxy", fmt.Sprint("http://127.0.0.1:", haproxyPort)}, {"agent", "http://" + service},
		} {
			group.Go(func() (err error) {
				served[i], err = ask(ctx, caller.pod, remote.Offer{
					URL: caller.url, PerSecond: badPodCallsPerSecond, Clients: badPodCallers, For: length, Deadline: badPodDeadline,
				})
				return err
			})
		}
		return group.Wait()
	}
	if _, err := ask(ctx, "pay-0", remote.Misbehave{}); err != nil {
		return served, err
	}
	if err := await(ctx, func() error {
		if err := offerAll(badPodWarmUp); err != nil || served == [3]float64{100, 100, 100} {
			return err
		}
		return fmt.Errorf("with no fault, %v%% of calls are served", served)
	}); err != nil {
		return served, err
	}
	if _, err := ask(ctx, "pay-0", fault); err != nil {
		return served, err
	}
	err = offerAll(badPodLength)
	return served, err
}

const badPodPolicy = `{apiVersion: breakwater.dev/v1alpha1, kind: ResiliencePolicy, metadata: {name: agent}, spec: {
  selector: {matchLabels: {app: agent}}, dependencies: [
    {name: failing, service: {name: failing}, port: 80, loadBalancing: Endpoints},
    {name: slow, service: {name: slow}, port: 80, loadBalancing: Endpoints}]}}`

// badPodHAProxy also gets health checks, which see the fault and which the agent lacks.
const badPodHAProxy = `listen %s
  bind 127.0.0.1:%d
  balance random(2)
  option redispatch 1
  option httpchk
  timeout check 500ms
  default-server check observe layer7 error-limit 3 on-error mark-down
`

func appPod(name, app, moreContainers string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s, labels: {app: %s}}, spec: {
  volumes: [{name: config, configMap: {name: haproxy, optional: true}}],
  containers: [{name: app, image: "breakwater-test-app:dev"}, %s]}}`, name, app, moreContainers)
}

func (s *stage) runBadPodCluster(ctx context.Context) error {
	if err := s.runCluster(ctx); err != nil {
		return err
	}
	objects := []string{badPodPolicy, appPod("direct", "direct", "")}
	for i := range 5 {
		objects = append(objects, appPod(fmt.Sprint("pay-", i), "pay", ""))
	}
	for _, name := range []string{"failing", "slow"} {
		objects = append(objects, fmt.Sprintf(`{apiVersion: v1, kind: Service, metadata: {name: %s}, spec: {selector: {app: pay}, ports: [{port: 80, targetPort: %d}]}}`, name, remote.HTTPPort))
	}
	if err := runObjects(ctx, objects...); err != nil {
		return err
	}
	addresses, err := kubectl(ctx, "", "get", "pods", "--selector=app=pay", "--output=jsonpath={.items[*].status.podIP}")
	if err != nil {
		return err
	}
	config := []byte(haproxyDefaults)
	for i, name := range []string{"failing", "slow"} {
		config = fmt.Appendf(config, badPodHAProxy, name, 8001+i)
		for pod, address := range strings.Fields(addresses) {
			config = fmt.Appendf(config, "  server pay-%d %s:%d\n", pod, address, remote.HTTPPort)
		}
	}
	if err := runObjects(ctx,
		fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: haproxy}, data: {config: %q}}`, config),
		appPod("haproxy", "haproxy", `{name: haproxy, image: "haproxy:dev", args: [-db, -f, /config/config], volumeMounts: [{name: config, mountPath: /config}]}`),
		appPod("agent", "agent", ""),
	); err != nil {
		return err
	}
	_, err = kubectl(ctx, "", "wait", "resiliencepolicy/agent", "--for=condition=Enforced", "--timeout=2m")
	return err
}
