package render

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
)

const (
	defaultQueueBytes     = 256 << 20
	defaultQueueMaxAge    = 24 * time.Hour
	defaultQueuePerSecond = 20
	defaultQueueBodyBytes = 512 << 10

	minQueueBytes, maxQueueBytes = 4 << 10, 1 << 40
	maxStreamName                = 200
)

// applyQueue gives a route, which is about to be added to the dependency, its queue.
func (r *renderer) applyQueue(route *agentconfig.Route, written *v1alpha1.WriteQueue, dependency *agentconfig.Dependency, at *field.Path) {
	queue := r.queue(written, dependency.Name, at)
	forbid := func(detail string) { r.errs = append(r.errs, field.Forbidden(at, detail)) }
	switch earlier := dependency.QueueStore(); {
	case earlier != nil && *earlier != queue.Store:
		forbid("a dependency has one queue, so its routes may differ only in maxBodySize, keepHeaders and dropHeaders")
	case dependency.Target.Wildcard():
		forbid("a wildcard host has no address to deliver to")
	case dependency.Target.Range.IsValid():
		forbid("a range has no one address to deliver to")
	case len(route.Methods) > 0 && !slices.ContainsFunc(route.Methods, agentconfig.Queueable):
		forbid("the route matches no write")
	}
	r.checkDropHeaders(queue, route.Rules.QueueKeyHeader(), at.Child("dropHeaders"))
	route.Rules.Fallback.Queue = queue
}

// checkDropHeaders refuses to drop a header that must be stored.
func (r *renderer) checkDropHeaders(queue *agentconfig.Queue, keyHeader string, at *field.Path) {
	for i, name := range queue.DropHeaders {
		same := func(other string) bool { return strings.EqualFold(name, other) }
		switch {
		case same(keyHeader):
			r.errs = append(r.errs, field.Invalid(at.Index(i), name, "carries the idempotency key, which every delivery needs"))
		case slices.ContainsFunc(queue.KeepHeaders, same):
			r.errs = append(r.errs, field.Invalid(at.Index(i), name, "is also in keepHeaders: remove it from one of the two"))
		}
	}
}

func (r *renderer) queue(written *v1alpha1.WriteQueue, dependency string, at *field.Path) *agentconfig.Queue {
	files := r.tls(brokerTLS(written))
	queue := &agentconfig.Queue{
		Store: agentconfig.QueueStore{
			Broker: agentconfig.Broker{
				URL: written.URL, Stream: cmp.Or(written.Stream, streamName(r.policy, dependency)),
				CAFile: files.CAFile, CertFile: files.CertFile, KeyFile: files.KeyFile,
			},
			MaxBytes: defaultQueueBytes, MaxAge: defaultQueueMaxAge, PerSecond: cmp.Or(int(written.DeliveriesPerSecond), defaultQueuePerSecond),
		},
		MaxBodyBytes: defaultQueueBodyBytes,
		KeepHeaders:  convert(written.KeepHeaders, text),
		DropHeaders:  convert(written.DropHeaders, text),
	}
	if written.CredentialsSecret != "" {
		queue.Store.Broker.CredentialsDir = path.Join(r.SecretsDir, string(written.CredentialsSecret))
	}
	r.setSize(&queue.Store.MaxBytes, written.MaxSize, minQueueBytes, maxQueueBytes, at.Child("maxSize"))
	r.setDuration(&queue.Store.MaxAge, written.MaxAge, at.Child("maxAge"))
	r.setSize(&queue.MaxBodyBytes, written.MaxBodySize, 0, agentconfig.MaxQueuedBodyBytes, at.Child("maxBodySize"))
	return queue
}

// streamName differs for any two dependencies of a cluster: only the last of its
// parts can hold "_", and none "~". It must never change, or waiting writes
// would be left behind.
func streamName(policy *v1alpha1.ResiliencePolicy, dependency string) string {
	name := strings.ReplaceAll(policy.Namespace+"_"+policy.Name+"_"+dependency, ".", "~")
	if len(name) > maxStreamName {
		sum := sha256.Sum256([]byte(name))
		name = fmt.Sprintf("%s-%x", name[:maxStreamName-17], sum[:8])
	}
	return name
}

// checkStreams keeps one dependency from being given another's writes.
func (r *renderer) checkStreams(deps []agentconfig.Dependency, at *field.Path) {
	owners := map[string]string{}
	for i := range deps {
		if store := deps[i].QueueStore(); store != nil {
			if owner, taken := owners[store.Broker.Stream]; taken {
				r.errs = append(r.errs, field.Forbidden(at.Index(i).Child("routes"), fmt.Sprintf("fallback.queue.stream is also that of dependency %q", owner)))
			}
			owners[store.Broker.Stream] = deps[i].Name
		}
	}
}

func brokerTLS(queue *v1alpha1.WriteQueue) *v1alpha1.TLS {
	return &v1alpha1.TLS{CASecret: queue.CASecret, ClientCertSecret: queue.ClientCertSecret}
}
