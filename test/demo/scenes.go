package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/breakwater-dev/breakwater/test/rig"
)

//go:embed policy.yaml
var policyYAML string

type demo struct {
	screen
	cluster  cluster
	payments payments
	// localPort is where the app calls payments through the agent.
	localPort rig.Port
}

func (d *demo) setUp(ctx context.Context) error {
	d.heading("Starting etcd, kube-apiserver and the Breakwater operator, all on loopback")
	d.payments.start()
	if err := rig.ReservePorts(&d.localPort); err != nil {
		return err
	}
	return d.cluster.start(ctx)
}

func (d *demo) cleanUp() error {
	d.heading("Cleaning up")
	d.payments.stop()
	return d.cluster.stop()
}

func (d *demo) unprotected(ctx context.Context) error {
	d.heading("The checkout app calls payments, which fails every third request")
	d.payments.become(flaky)
	calls, err := d.callPayments(ctx, d.payments.port, 6)
	if err != nil {
		return err
	}
	return d.conclude(ctx, calls.count(failed) > 0, "%d of %d calls failed.", calls.count(failed), len(calls))
}

func (d *demo) applyPolicy(ctx context.Context) error {
	d.heading("One policy protects it, and only has to name it")
	policy := strings.NewReplacer("PAYMENTS_PORT", d.payments.port.String(), "LOCAL_PORT", d.localPort.String()).Replace(policyYAML)
	if err := writeFile("policy.yaml", policy); err != nil {
		return err
	}
	d.command("cat policy.yaml", policy)
	if err := d.showKubectl("apply", "-f", "policy.yaml"); err != nil {
		return err
	}
	rig.Sleep(ctx, d.pause)
	return nil
}

func (d *demo) inject(ctx context.Context) error {
	d.heading("The app's next pod gets the agent")
	pod, err := d.cluster.createPod(ctx)
	if err != nil {
		return err
	}
	if err := d.showKubectl("get", "pods", "-o", "custom-columns=NAME:.metadata.name,INJECTED:.spec.initContainers[*].name"); err != nil {
		return err
	}
	d.aside("There is no kubelet here, so the demo starts that agent itself and calls it on its localPort.")
	if err := d.cluster.startAgent(ctx, pod); err != nil {
		return err
	}
	if err := d.showPolicies(ctx, ""); err != nil {
		return err
	}
	return d.conclude(ctx, true, "The agent runs the policy.")
}

func (d *demo) retries(ctx context.Context) error {
	d.heading("The same calls, through the agent")
	calls, err := d.callPayments(ctx, d.localPort, 6)
	if err != nil {
		return err
	}
	return d.conclude(ctx, calls.count(saved) > 0 && calls.count(saved)+calls.count(succeeded) == len(calls),
		"No call failed: retries saved %d of %d.", calls.count(saved), len(calls))
}

func (d *demo) outage(ctx context.Context) error {
	d.heading("Now one route of payments fails every request")
	d.payments.become(reportsDown)
	quotes, reports, err := d.callBothRoutes(ctx, 60)
	if err != nil {
		return err
	}
	d.timelines(quotes, reports)
	if err := d.showPolicies(ctx, "payments[GET /report]"); err != nil {
		return err
	}
	return d.conclude(ctx, reports.count(rejected) > 0 && reports.requests(rejected) == 0 && quotes.count(succeeded) == len(quotes),
		"Only /report is cut off: payments was spared %d of its calls, and /quote lost none.", reports.count(rejected))
}

func (d *demo) recovery(ctx context.Context) error {
	const before, after = 15, 45
	d.heading(fmt.Sprintf("The route is mended, after %d more calls", before))
	earlierQuotes, earlierReports, err := d.callBothRoutes(ctx, before)
	if err != nil {
		return err
	}
	d.payments.become(healthy)
	mended := time.Now()
	quotes, reports, err := d.callBothRoutes(ctx, after)
	if err != nil {
		return err
	}
	quotes = slices.Concat(earlierQuotes, quotes)
	d.timelines(quotes, slices.Concat(earlierReports, reports))
	first := slices.IndexFunc(reports, func(c call) bool { return c.verdict == succeeded })
	if first < 0 {
		return fmt.Errorf("%s was meant to come back at once, but failed %d more calls", report, after)
	}
	if err := d.showPolicies(ctx, ""); err != nil {
		return err
	}
	if err := d.showKubectl("get", "events", "--sort-by=.metadata.name", "-o", "custom-columns=REASON:.reason,MESSAGE:.message"); err != nil {
		return err
	}
	return d.conclude(ctx, reports.count(succeeded) == after-first && quotes.count(succeeded) == len(quotes),
		"A probe found that out after %d ms, and every call since has succeeded.", reports[first].ended.Sub(mended).Milliseconds())
}

// callBothRoutes calls each route count times through the agent, as a busy app would.
func (d *demo) callBothRoutes(ctx context.Context, count int) (quotes, reports calls, err error) {
	for range count {
		q, quoteErr := d.payments.call(ctx, d.localPort, quote)
		r, reportErr := d.payments.call(ctx, d.localPort, report)
		if err := errors.Join(quoteErr, reportErr); err != nil {
			return nil, nil, err
		}
		quotes = append(quotes, q)
		reports = append(reports, r)
		rig.Sleep(ctx, 20*time.Millisecond)
	}
	return quotes, reports, nil
}

// callPayments asks port for count quotes, and shows each call.
func (d *demo) callPayments(ctx context.Context, port rig.Port, count int) (calls, error) {
	var made calls
	for range count {
		c, err := d.payments.call(ctx, port, quote)
		if err != nil {
			return nil, err
		}
		d.call(c)
		made = append(made, c)
		rig.Sleep(ctx, d.pause/10)
	}
	return made, nil
}

// conclude states what a scene has shown, if it has.
func (d *demo) conclude(ctx context.Context, shown bool, format string, args ...any) error {
	if !shown {
		return fmt.Errorf("this step was meant to end with %q, but did not", fmt.Sprintf(format, args...))
	}
	d.conclusion(fmt.Sprintf(format, args...))
	rig.Sleep(ctx, d.pause)
	return nil
}

// showPolicies shows `kubectl get` once the policy is enforced and its OPEN column is open.
func (d *demo) showPolicies(ctx context.Context, open string) error {
	columns := strings.Fields("True True 1/1 " + open)
	return rig.Poll(ctx, func() error {
		table, err := d.cluster.Kubectl("get", "resiliencepolicies")
		if err != nil {
			return err
		}
		_, row, _ := strings.Cut(table, "\n")
		if got := strings.Fields(row); len(got) < 2 || !slices.Equal(got[1:len(got)-1], columns) {
			return fmt.Errorf("kubectl was meant to show %q, but shows\n%s", columns, table)
		}
		d.command("kubectl get resiliencepolicies", table)
		return nil
	})
}

func (d *demo) showKubectl(args ...string) error {
	out, err := d.cluster.Kubectl(args...)
	if err == nil {
		d.command("kubectl "+strings.Join(args, " "), out)
	}
	return err
}
