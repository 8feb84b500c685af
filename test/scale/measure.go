package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"
	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"

	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/injector"
	"github.com/breakwater-dev/breakwater/test/controlplane"
	"github.com/breakwater-dev/breakwater/test/rig"
)

const (
	// Edits and trips come at this pace, each to another policy.
	eventSpacing = 100 * time.Millisecond
	maxEvents    = 200
	webhookCalls = 1000
	// idleTime covers three heartbeats of every agent.
	idleTime = 3 * agentconfig.HeartbeatInterval
)

type bench struct {
	fleet
	operator process
}

func measure(ctx context.Context, binary string, policies, services int) (figures []figure, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	b := &bench{operator: process{binary: binary}}
	if b.dir, err = os.MkdirTemp("", "breakwater-scale"); err != nil {
		return nil, err
	}
	defer os.RemoveAll(b.dir)
	if b.plane, err = controlplane.Start(ctx); err != nil {
		return nil, err
	}
	defer func() {
		cancel()
		b.operator.kill()
		b.stopAgents()
		err = errors.Join(err, b.plane.Stop())
	}()
	log.Printf("%d policies: creating them and their pods", policies)
	if err := b.prepare(ctx, policies, services); err != nil {
		return nil, err
	}
	for _, step := range []func(context.Context) ([]figure, error){
		b.connect, b.idle, b.editPolicies, b.editOwners, b.editDefaults, b.trips, b.webhook, b.editWide, b.flapWide, b.restart,
	} {
		measured, err := step(ctx)
		if err == nil {
			err = b.settle(ctx)
		}
		if err != nil {
			return nil, fmt.Errorf("%w\n%s", err, b.operator.Output())
		}
		for _, f := range measured {
			log.Printf("%d policies: %s: %s", policies, f.name, f.value)
		}
		figures = append(figures, measured...)
	}
	return figures, nil
}

func (b *bench) prepare(ctx context.Context, policies, services int) (err error) {
	if b.operator.options, err = controlplane.LoopbackOptions(); err != nil {
		return err
	}
	kubeconfig, err := b.plane.Operator.KubeConfig()
	if err != nil {
		return err
	}
	b.operator.kubeconfig = filepath.Join(b.dir, "kubeconfig")
	if err := errors.Join(os.WriteFile(b.operator.kubeconfig, kubeconfig, 0o600), b.plane.RouteWebhook(b.operator.options.WebhookListen)); err != nil {
		return err
	}
	if err := b.operator.start(ctx); err != nil {
		return err
	}
	if err := b.populate(ctx, policies, services); err != nil {
		return err
	}
	if b.watched, err = cache.New(b.plane.Config, cache.Options{Scheme: b.plane.Client.Scheme()}); err != nil {
		return err
	}
	go func() { _ = b.watched.Start(ctx) }() // a failure shows in each read
	if !b.watched.WaitForCacheSync(ctx) {
		return ctx.Err()
	}
	return nil
}

func (b *bench) connect(ctx context.Context) ([]figure, error) {
	began := time.Now()
	if err := b.startAgents(ctx, b.operator.options.StreamListen); err != nil {
		return nil, err
	}
	for agent := range agentsPerPolicy {
		b.reportCalls(agent, agentconfig.BreakerClosed)
	}
	err := b.settlePolicies(ctx)
	return []figure{amount("From starting all agents until every status is `Enforced`", time.Since(began).Seconds(), "s", 0)}, err
}

func (b *bench) idle(ctx context.Context) ([]figure, error) {
	time.Sleep(2 * time.Second) // for the last Events
	before, err := b.operator.usage()
	if err != nil {
		return nil, err
	}
	rig.Sleep(ctx, idleTime)
	after, err := b.operator.usage()
	writes := after.updates + after.creates - before.updates - before.creates
	return []figure{
		{name: "API writes in 30 idle seconds", value: number(writes), target: "none", missed: writes > 0},
		amount("Idle CPU", (after.cpuSeconds-before.cpuSeconds)/idleTime.Seconds()*1000, "millicores", 0),
	}, err
}

// timeEach starts events at a steady pace, whether or not the last has ended.
func (b *bench) timeEach(event func(*workload) error) ([]time.Duration, error) {
	samples := make([]time.Duration, min(maxEvents, len(b.workloads)))
	var group errgroup.Group
	for i := range samples {
		group.Go(func() error {
			began := time.Now()
			err := event(b.workloads[i*len(b.workloads)/len(samples)])
			samples[i] = time.Since(began)
			return err
		})
		time.Sleep(eventSpacing)
	}
	return samples, group.Wait()
}

// trips times one agent's open breakers until a watcher sees them in status.
func (b *bench) trips(ctx context.Context) ([]figure, error) {
	samples, err := b.timeEach(func(w *workload) error {
		w.agents[0].SetBreakers(agentconfig.BreakerOpen, "5 failures in a row")
		return await(ctx, 2*time.Millisecond, func(ctx context.Context) (bool, error) {
			policy, err := b.status(ctx, w)
			return policy.Status.Open != "", err
		})
	})
	for _, w := range b.workloads {
		w.agents[0].Report(nil)
	}
	return []figure{latency("Breaker trip to status", samples, 2*time.Second)}, err
}

// webhook calls it as the API server does, one pod after another.
func (b *bench) webhook(ctx context.Context) ([]figure, error) {
	ca, err := b.plane.OperatorCA(ctx)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(ca))
	caller := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
	defer caller.CloseIdleConnections()
	samples := make([]time.Duration, webhookCalls)
	for i := range samples {
		pod := b.pod(b.workloads[i%len(b.workloads)], "new")
		review := admissionv1.AdmissionReview{Request: &admissionv1.AdmissionRequest{
			Operation: admissionv1.Create, Kind: metav1.GroupVersionKind{Kind: "Pod"}, Namespace: pod.Namespace, Object: runtime.RawExtension{Object: pod},
		}}
		body, err := json.Marshal(review)
		if err != nil {
			return nil, err
		}
		began := time.Now()
		response, err := caller.Post("https://"+b.operator.options.WebhookListen+injector.WebhookPath, "application/json", bytes.NewReader(body))
		if err != nil {
			return nil, err
		}
		err = errors.Join(json.NewDecoder(response.Body).Decode(&review), response.Body.Close())
		if samples[i] = time.Since(began); err != nil || review.Response == nil || len(review.Response.Patch) == 0 {
			return nil, errors.Join(errors.New("the webhook added no agent"), err)
		}
	}
	return []figure{latency("Webhook", samples, 20*time.Millisecond)}, nil
}

// restart kills the operator, and times the return of every stream.
func (b *bench) restart(ctx context.Context) ([]figure, error) {
	first, err := b.operator.usage()
	if err != nil {
		return nil, err
	}
	began := time.Now()
	b.operator.kill()
	if err := b.operator.start(ctx); err != nil {
		return nil, err
	}
	if err := await(ctx, 200*time.Millisecond, func(context.Context) (bool, error) {
		now, err := b.operator.usage()
		return int(now.streams) == len(b.everyWorkload())*agentsPerPolicy, err
	}); err != nil {
		return nil, err
	}
	took := time.Since(began)
	time.Sleep(3 * time.Second) // for any status that the restart disturbed
	second, err := b.operator.usage()
	return []figure{
		amount("From SIGKILL until all agents are back", took.Seconds(), "s", 60),
		amount("API updates caused by that restart", second.updates, "", 0),
		amount("Peak RSS", max(first.peakMiB, second.peakMiB), "MiB", 400),
	}, err
}
