package render

import (
	"cmp"
	"encoding/base64"
	"maps"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/breakwater-dev/breakwater/api/v1alpha1"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
)

// framingHeaders describe a connection or a message's length, which only the
// agent knows.
var framingHeaders = []string{"Connection", "Content-Length", "Keep-Alive", "Proxy-Connection", "Te", "Trailer", "Transfer-Encoding", "Upgrade"}

func (r *renderer) applyFallback(fallback *agentconfig.Fallback, layer v1alpha1.Fallback, primary agentconfig.Target, at *field.Path) {
	if layer.Failover != nil {
		target := r.target(layer.Failover.Destination, cmp.Or(layer.Failover.Port, int32(primary.Port)), at.Child("failover"))
		if layer.Failover.Port == 0 {
			target.MorePorts = primary.MorePorts // each call keeps its port
		}
		if target.Range.IsValid() {
			r.invalid(at.Child("failover", "host"), target.Host, "a range has no one address to fail over to")
		}
		if target.Host == primary.Host && slices.Contains(primary.Ports(), target.Port) {
			r.invalid(at.Child("failover"), target.String(), "must differ from the dependency's own target")
		}
		fallback.Failover = &target
	}
	if layer.Cache != nil {
		cache := *cmp.Or(fallback.Cache, &agentconfig.Cache{MaxStale: defaultCacheMaxStale, MaxBytes: defaultCacheBytes})
		r.setDuration(&cache.MaxStale, layer.Cache.MaxStale, at.Child("cache", "maxStale"))
		r.setSize(&cache.MaxBytes, layer.Cache.MaxSize, 1, maxCacheBytes, at.Child("cache", "maxSize"))
		setList(&cache.IgnoreHeaders, layer.Cache.IgnoreHeaders, text)
		fallback.Cache = &cache
	}
	if layer.Static != nil {
		fallback.Static = r.static(layer.Static, at.Child("static"))
	}
}

func (r *renderer) static(static *v1alpha1.Static, at *field.Path) *agentconfig.Static {
	out := &agentconfig.Static{Status: cmp.Or(int(static.Status), http.StatusOK), Body: []byte(static.Body)}
	if static.BodyBase64 != "" {
		var err error
		if out.Body, err = base64.StdEncoding.DecodeString(static.BodyBase64); err != nil {
			r.errs = append(r.errs, field.Invalid(at.Child("bodyBase64"), field.OmitValueType{}, err.Error()))
		}
	}
	r.staticBytes += len(out.Body)
	if len(static.Headers) > 0 {
		out.Headers = map[string]string{}
	}
	for _, name := range slices.Sorted(maps.Keys(static.Headers)) {
		switch canonical := http.CanonicalHeaderKey(name); {
		case !httpguts.ValidHeaderFieldName(name):
			r.invalid(at.Child("headers"), name, "is not a header name")
		case slices.Contains(framingHeaders, canonical) || strings.HasPrefix(canonical, "Breakwater-"):
			r.invalid(at.Child("headers"), name, "is set by the agent")
		}
		out.Headers[name] = string(static.Headers[name])
	}
	return out
}
