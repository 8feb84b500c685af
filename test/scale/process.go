package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"

	"github.com/breakwater-dev/breakwater/internal/operator"
	"github.com/breakwater-dev/breakwater/test/rig"
)

// process is the operator: one replica with no leader election, so that every
// write it makes counts.
type process struct {
	*rig.Process
	binary, kubeconfig string
	options            operator.Options
}

func (p *process) start(ctx context.Context) (err error) {
	o := p.options
	cmd := exec.Command(p.binary, "--kubeconfig", p.kubeconfig, "--namespace", o.Namespace, "--webhook-listen", o.WebhookListen,
		"--stream-listen", o.StreamListen, "--health-listen", o.HealthListen, "--metrics-listen", o.MetricsListen)
	cmd.Env = append(os.Environ(), "GOMEMLIMIT=400MiB") // as config/manager has it
	p.Process, err = rig.StartServer(ctx, cmd, func() error {
		_, err := rig.Fetch("http://" + o.HealthListen + "/readyz")
		return err
	})
	return err
}

func (p *process) kill() {
	if p.Process != nil {
		p.Kill()
	}
}

// usage is what the operator's metrics and the kernel say of it.
type usage struct {
	streams, cpuSeconds, peakMiB float64
	// Requests to the API server. Each agent that connects costs one create, a TokenReview.
	updates, creates float64
	// Reconciles of policies, and the time that they took.
	reconciles, reconcileSeconds float64
}

func (p *process) usage() (usage, error) {
	page, err := rig.Fetch("http://" + p.options.MetricsListen + "/metrics")
	if err != nil {
		return usage{}, err
	}
	metrics := string(page)
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID()))
	const requests = "rest_client_requests_total"
	const reconcileTime, ofPolicies = "controller_runtime_reconcile_time_seconds", `controller="resiliencepolicy"`
	return usage{
		streams:    sum(metrics, "breakwater_operator_streams", ""),
		cpuSeconds: sum(metrics, "process_cpu_seconds_total", ""),
		peakMiB:    sum(string(status), "VmHWM:", "") / 1024,
		updates:    sum(metrics, requests, `method="PUT"`) + sum(metrics, requests, `method="PATCH"`),
		creates:    sum(metrics, requests, `method="POST"`),

		reconciles:       sum(metrics, reconcileTime+"_count", ofPolicies),
		reconcileSeconds: sum(metrics, reconcileTime+"_sum", ofPolicies),
	}, err
}

// sum adds up the second word of the lines that have the prefix and the part.
func sum(text, prefix, part string) (total float64) {
	for line := range strings.Lines(text) {
		if words := strings.Fields(line); len(words) > 1 && strings.HasPrefix(line, prefix) && strings.Contains(line, part) {
			value, _ := strconv.ParseFloat(words[1], 64)
			total += value
		}
	}
	return total
}
