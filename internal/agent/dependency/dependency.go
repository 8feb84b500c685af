package dependency

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/breakwater-dev/breakwater/internal/agent/balance"
	"github.com/breakwater-dev/breakwater/internal/agent/cache"
	"github.com/breakwater-dev/breakwater/internal/agent/match"
	"github.com/breakwater-dev/breakwater/internal/agent/observe"
	"github.com/breakwater-dev/breakwater/internal/agent/outbox"
	"github.com/breakwater-dev/breakwater/internal/agent/upstream"
	"github.com/breakwater-dev/breakwater/internal/agentconfig"
	"github.com/breakwater-dev/breakwater/internal/breaker"
	"github.com/breakwater-dev/breakwater/internal/executor"
	"github.com/breakwater-dev/breakwater/internal/fleet"
	"github.com/breakwater-dev/breakwater/internal/operation"
	"github.com/breakwater-dev/breakwater/internal/rule"
)

// Dependency is the live state of one dependency. It outlives edits to its
// policy, and is safe for concurrent use.
type Dependency struct {
	env          *Environment
	policy, name string // empty where no policy names the traffic
	// onlyPort is the port of a dependency that began with just one, and else zero.
	onlyPort uint16
	log      *slog.Logger
	logLimit *rate.Limiter // for what happens per call
	// transitionLogLimit is generous, since only many operations or connections together reach it.
	transitionLogLimit *rate.Limiter
	lifetime           context.Context
	end                context.CancelFunc

	executor *executor.Executor
	// breakers judge the calls of all routes that have none of their own.
	breakers   *breaker.Set
	fleet      *fleet.Member
	operations operation.Table
	cache      cache.Store
	config     atomic.Pointer[config]
	seen       atomic.Uint32 // of sighting

	mu          sync.Mutex // guards the rest, and orders reconfigurations
	overrideEnd *time.Timer
	// awaited holds the endpoints that are being dialled in the background.
	awaited map[upstream.Endpoint]*refusal
}

// config is one revision of a dependency's rules. It never changes.
type config struct {
	spec    agentconfig.Dependency
	observe bool
	// endpoint is the target itself, for callers that name no address.
	endpoint upstream.Endpoint
	base     *route
	routes   []*route
	matcher  match.Routes
	caches   bool
	balancer *balance.Balancer // nil unless the spec is Balanced
	outbox   *outbox.Outbox    // nil unless a route has a queue
	// failovers are dependencies in their own right, by target.
	failovers map[string]*Dependency
}

// New returns a dependency that runs spec.
func New(env *Environment, policy string, spec agentconfig.Dependency, observe bool) *Dependency {
	d := &Dependency{
		env: env, policy: policy, name: spec.Name,
		log:                env.Log.With("policy", policy, "dependency", spec.Name),
		logLimit:           rate.NewLimiter(1, 10),
		awaited:            map[upstream.Endpoint]*refusal{},
		transitionLogLimit: rate.NewLimiter(5, 100),
	}
	if len(spec.Target.MorePorts) == 0 {
		d.onlyPort = spec.Target.Port
	}
	d.lifetime, d.end = context.WithCancel(env.Lifetime)
	d.executor = executor.New(executor.DefaultLimits())
	d.breakers = breaker.NewSet(rule.Breaker{Disabled: true}, breaker.Listener{Moved: d.breakerMoved, Changed: env.Changed})
	d.fleet = fleet.NewMember(d.breakers, env.Changed)
	d.config.Store(&config{})
	d.Configure(spec, observe)
	return d
}

// Unnamed returns the dependency of traffic that no policy names. It applies no
// rule and counts nothing.
func Unnamed(env *Environment) *Dependency {
	d := &Dependency{env: env, executor: executor.New(executor.DefaultLimits())}
	c := &config{}
	c.base = newRoute(agentconfig.Route{}, &c.spec)
	c.base.mode = executor.Bypass
	d.config.Store(c)
	return d
}

// Named reports whether a policy names the dependency.
func (d *Dependency) Named() bool { return d.policy != "" }

// Spec returns the rules that run. They must not be changed.
func (d *Dependency) Spec() *agentconfig.Dependency { return &d.config.Load().spec }

// Enforced reports whether calls that start now are subject to the rules.
func (d *Dependency) Enforced() bool { return d.config.Load().base.mode == executor.Enforce }

// Target returns where calls go when the caller named no address.
func (d *Dependency) Target() upstream.Endpoint { return d.config.Load().endpoint }

// address returns the name under which breakers count the dials to an endpoint. It leaves
// out a port that goes without saying, and goes on doing so if others are added.
func (d *Dependency) address(to upstream.Endpoint) string {
	if to.Port == d.onlyPort || !d.Named() {
		return to.Host
	}
	return to.String()
}

// Configure changes the rules, and keeps breaker state, counts, places and the
// cache. Calls under way finish by the rules that they began with.
func (d *Dependency) Configure(spec agentconfig.Dependency, observe bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.configure(spec, observe)
}

// configure runs again when an override ends.
func (d *Dependency) configure(spec agentconfig.Dependency, observed bool) {
	old, now := d.config.Load(), time.Now()
	c := &config{spec: spec, observe: observed, endpoint: Endpoint(spec.Target, spec.TLS, old.endpoint)}
	c.matcher = match.NewRoutes(spec.Routes)
	c.failovers = d.configureFailovers(c, old)
	d.configureGuidance(c, old)
	c.outbox = d.configureOutbox(c, old)

	earlier := map[string]*route{}
	for _, r := range old.all() {
		earlier[r.Name] = r
	}
	var cacheBytes int64
	for _, written := range withBase(&spec) {
		r := newRoute(written, &c.spec)
		if same := earlier[r.Name]; same != nil {
			r.inherit(same)
		} else {
			r.counters = d.env.Metrics.Route(d.policy, d.name, r.Name)
		}
		r.observer = observe.All{r.counters, events{d, r}}
		d.configureBreakers(c, r, earlier[r.Name], now)
		delete(earlier, r.Name)
		if target := r.Rules.Fallback.Failover; target != nil {
			r.failover = c.failovers[target.String()]
		}
		if store := r.Rules.Fallback.Cache; store != nil {
			c.caches, cacheBytes = true, max(cacheBytes, store.MaxBytes)
		}
		c.routes = append(c.routes, r)
	}
	c.base, c.routes = c.routes[0], c.routes[1:]
	c.forgetMovedOperations()
	for _, dropped := range earlier {
		dropped.stopBreakers()
		dropped.counters.Forget()
	}

	if observed != old.observe || spec.TCP != old.spec.TCP {
		d.seen.Store(0)
	}
	d.cache.Resize(cacheBytes)
	d.executor.Reconfigure(executor.Limits{RateLimit: spec.RateLimit, Bulkhead: spec.Bulkhead, Budget: spec.Rules.Retry.Budget})
	d.config.Store(c)
	d.awaitOverrideEnd(spec.NextOverrideEnd(now))
	d.env.Changed()
	if c.outbox != nil {
		c.outbox.Start() // only now, since it delivers by these rules
	}
}

// withBase lists the rules for calls that match no route, and then the routes.
func withBase(spec *agentconfig.Dependency) []agentconfig.Route {
	return append([]agentconfig.Route{{Rules: spec.Rules}}, spec.Routes...)
}

func (c *config) all() []*route {
	if c.base == nil {
		return nil
	}
	return append(slices.Clip(c.routes), c.base)
}

// awaitOverrideEnd configures the dependency anew after wait, unless that is zero.
func (d *Dependency) awaitOverrideEnd(wait time.Duration) {
	if d.overrideEnd != nil {
		d.overrideEnd.Stop()
	}
	if wait == 0 {
		return
	}
	d.overrideEnd = time.AfterFunc(wait, func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		if c := d.config.Load(); d.lifetime.Err() == nil {
			d.configure(c.spec, c.observe)
		}
	})
}

// Close ends background work and removes the dependency's metrics. Calls under
// way finish.
func (d *Dependency) Close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.end()
	d.awaitOverrideEnd(0)
	for _, set := range d.breakerSets() {
		set.Stop()
	}
	for _, failover := range d.config.Load().failovers {
		failover.Close()
	}
	if box := d.config.Load().outbox; box != nil {
		box.Stop()
	}
	d.env.Metrics.Forget(d.policy, d.name)
}

// Endpoint returns where calls to a target go. It keeps the TLS state of
// previous, and with it the pooled connections, if the settings are the same.
func Endpoint(target agentconfig.Target, secure *agentconfig.TLS, previous upstream.Endpoint) upstream.Endpoint {
	endpoint := upstream.Endpoint{Host: target.Host, Port: target.Port}
	if secure == nil {
		return endpoint
	}
	settings := *secure
	settings.ServerName = cmp.Or(settings.ServerName, target.Host)
	endpoint.TLS = previous.TLS
	if endpoint.TLS == nil || endpoint.TLS.Settings() != settings {
		endpoint.TLS = upstream.NewOriginator(settings)
	}
	if !settings.PreserveHost {
		endpoint.Authority = authority(settings.ServerName, target.Port, 443)
	}
	return endpoint
}

func authority(host string, port, usualPort uint16) string {
	hostPort := upstream.Endpoint{Host: host, Port: port}.String()
	if port == usualPort {
		return hostPort[:strings.LastIndexByte(hostPort, ':')]
	}
	return hostPort
}
