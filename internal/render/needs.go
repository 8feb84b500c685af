package render

import (
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
)

// SecretFile is one key of a Secret that an agent reads.
type SecretFile struct{ Secret, Key string }

// Path returns the file's place below the agent's folder of Secrets.
func (f SecretFile) Path() string { return path.Join(f.Secret, f.Key) }

func (f SecretFile) pathIn(dir string) string {
	if f.Secret == "" {
		return ""
	}
	return path.Join(dir, f.Path())
}

func tlsFiles(tls *v1alpha1.TLS) (ca, cert, key SecretFile) {
	client := string(tls.ClientCertSecret)
	return SecretFile{string(tls.CASecret), CAKey}, SecretFile{client, corev1.TLSCertKey}, SecretFile{client, corev1.TLSPrivateKeyKey}
}

// SecretFiles lists the files that a policy's agents need, perhaps with repeats.
// A Secret of credentials has only some of those that are listed for it.
func SecretFiles(policy *v1alpha1.ResiliencePolicy) []SecretFile {
	var files []SecretFile
	addTLS := func(tls *v1alpha1.TLS) {
		if tls != nil {
			ca, cert, key := tlsFiles(tls)
			files = append(files, ca, cert, key)
		}
	}
	for i := range policy.Spec.Dependencies {
		dep := &policy.Spec.Dependencies[i]
		addTLS(dep.TLS)
		for j := range dep.Routes {
			if queue := dep.Routes[j].Fallback.Queue; queue != nil {
				addTLS(brokerTLS(queue))
				for _, key := range agentconfig.CredentialKeys() {
					files = append(files, SecretFile{string(queue.CredentialsSecret), key})
				}
			}
		}
	}
	return slices.DeleteFunc(files, func(f SecretFile) bool { return f.Secret == "" })
}

// CacheBytes returns an upper bound on what a policy's caches hold in one agent.
func CacheBytes(policy *v1alpha1.ResiliencePolicy) int64 {
	var r renderer // a bad size counts as the default; Policy reports it
	var total int64
	for i := range policy.Spec.Dependencies {
		var largest int64
		for _, fallback := range policy.Spec.Dependencies[i].Fallbacks() {
			if fallback.Cache != nil {
				size := int64(defaultCacheBytes)
				r.setSize(&size, fallback.Cache.MaxSize, 1, maxCacheBytes, nil)
				largest = max(largest, size)
			}
		}
		total += largest
	}
	return total
}

// NeedsRequests reports whether the author wrote rules for the dependency that
// work only where the agent can read its requests.
func NeedsRequests(policy *v1alpha1.ResiliencePolicy, dep *v1alpha1.Dependency) bool {
	perRequest := func(r v1alpha1.Rules) bool {
		return r.Timeouts.Response != "" || r.Timeouts.Total != "" || r.Timeouts.Idle != "" ||
			len(r.Retry.StatusCodes)+len(r.Retry.GRPCCodes)+len(r.Retry.Methods) > 0 || r.Retry.IdempotencyHeader != "" ||
			len(r.CircuitBreaker.FailureStatusCodes)+len(r.CircuitBreaker.FailureGRPCCodes) > 0 || r.Bulkhead.Adaptive != nil
	}
	// With no environment, the layers are those that the policy itself writes.
	inherits := slices.ContainsFunc(newRenderer(policy, Environment{}).stack(dep, nil), func(layer Layer) bool { return perRequest(layer.Written.Rules) })
	return dep.Protocol != v1alpha1.ProtocolTCP && (inherits || len(dep.Routes) > 0 || dep.Hedge != nil || dep.Fault != nil && dep.Fault.Status != 0 ||
		dep.Fallback.Cache != nil || dep.Fallback.Static != nil || dep.Connections == v1alpha1.ConnectionsShared)
}
