package agentconfig

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/breakwater-dev/breakwater/internal/rule"
)

// Validate reports what makes the document unsafe to run. Rendered documents
// always pass; this is for those that were edited by hand or cut short.
func (d Document) Validate() error {
	if err := checkVersion(d.Version); err != nil {
		return err
	}
	seen := map[string]bool{}
	for _, policy := range d.Policies {
		// Agents and their metrics know a policy by name alone.
		if policy.Name == "" || seen[policy.Name] {
			return fmt.Errorf("policy name %q is empty or repeated", policy.Name)
		}
		seen[policy.Name] = true
		if err := policy.validate(); err != nil {
			return fmt.Errorf("policy %q: %w", policy.Name, err)
		}
	}
	return nil
}

func (p Policy) validate() error {
	seen := map[string]bool{}
	for dep := range p.All() {
		if dep.Name == "" || seen[dep.Name] {
			return fmt.Errorf("dependency name %q is empty or repeated", dep.Name)
		}
		seen[dep.Name] = true
		if err := dep.validate(); err != nil {
			return fmt.Errorf("dependency %q: %w", dep.Name, err)
		}
	}
	return nil
}

func (d Dependency) validate() error {
	errs := []error{
		d.Target.validate("target"),
		rule.Require(d.LocalPort == 0 || !d.Target.Wildcard(), "localPort: a wildcard host has no address to forward to"),
		rule.Require(d.LocalPort == 0 && !d.Balanced || len(d.Target.MorePorts) == 0 && !d.Target.Range.IsValid(),
			"target: localPort and balanced need one host and one port"),
		rule.Require(d.TLS == nil || d.LocalPort != 0, "tls: needs a localPort"),
		rule.Require(d.TLS == nil || (d.TLS.CertFile == "") == (d.TLS.KeyFile == ""), "tls: certFile and keyFile go together"),
		d.Override.validate(),
		d.Breaker.validate(),
		d.Bulkhead.Validate(),
		d.RateLimit.Validate(),
		within("connectionTimeouts", d.ConnectionTimeouts.Validate()),
		d.Rules.validate(),
		d.validateQueue(),
	}
	for _, route := range d.Routes {
		errs = append(errs, within(fmt.Sprintf("route %q", route.Name), route.validate()))
	}
	return errors.Join(errs...)
}

func (r Route) validate() error {
	errs := []error{r.Rules.validate(), r.Override.validate()}
	if b := r.Breaker; b != nil {
		errs = append(errs, b.validate(), rule.Require(b.FleetQuorumPercent == 0, "circuitBreaker.fleetQuorumPercent: belongs on a dependency"))
	}
	return errors.Join(errs...)
}

func (o *Override) validate() error {
	return rule.Require(o == nil || o.State == OverrideOpen || o.State == OverrideClosed || o.State == OverrideBypass,
		"override.state: must be Open, Closed or Bypass")
}

func (b Breaker) validate() error {
	return errors.Join(b.Validate(),
		rule.Require(b.FleetQuorumPercent >= 0 && b.FleetQuorumPercent <= 100, "circuitBreaker.fleetQuorumPercent: must be from 0 to 100"),
		rule.Require(b.FleetQuorumPercent == 0 || b.Strategy != rule.Adaptive, "circuitBreaker.fleetQuorumPercent: needs the Classic strategy"))
}

func (r Rules) validate() error {
	errs := []error{
		r.Timeouts.Validate(),
		within("grpcTimeouts", r.GRPCTimeouts.Validate()),
		r.Retry.Validate(),
		r.Retry.Budget.Validate(),
		r.Hedge.Validate(),
		r.Fault.Validate(),
	}
	if failover := r.Fallback.Failover; failover != nil {
		errs = append(errs, failover.validate("fallback.failover"),
			rule.Require(failover.Dialable(), "fallback.failover: a range or a wildcard host has no address to forward to"))
	}
	if static := r.Fallback.Static; static != nil {
		errs = append(errs, rule.Require(static.Status >= 200 && static.Status <= 599, "fallback.static.status: must be from 200 to 599"))
		for name, value := range static.Headers {
			errs = append(errs, rule.Require(httpguts.ValidHeaderFieldName(name) && httpguts.ValidHeaderFieldValue(value),
				fmt.Sprintf("fallback.static.headers: %q is not a valid header", name)))
		}
	}
	return errors.Join(errs...)
}

func (t Target) validate(field string) error {
	validHost := httpguts.ValidHostHeader(t.Host)
	if t.Range.IsValid() {
		validHost = t.Host == t.Range.Masked().String()
	}
	return rule.Require(t.Host != "" && t.Host == strings.ToLower(t.Host) && validHost && !slices.Contains(t.Ports(), 0),
		field+": needs a lower-case host and a port")
}

// within says where an error is, unless it is nil.
func within(place string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", place, err)
}
