// Package lint reports what an API server or the operator would refuse in some
// policies, and advises on what they would accept and the author may regret.
package lint

import (
	"cmp"
	"errors"
	"slices"
	"time"

	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/breakwater-dev/breakwater/internal/cli/plugin/display"
	"github.com/breakwater-dev/breakwater/internal/cli/plugin/related"
	"github.com/breakwater-dev/breakwater/internal/manifest"
	"github.com/breakwater-dev/breakwater/internal/render"
)

// Severity says whether a finding stops a policy from working.
type Severity string

// The severities.
const (
	Error  Severity = "error"
	Advice Severity = "advice"
)

// Finding is one thing to change.
type Finding struct {
	Severity Severity `json:"severity"`
	File     string   `json:"file"`
	Object   string   `json:"object"`
	// Field is empty where the message names the place itself.
	Field   string `json:"field,omitempty"`
	Message string `json:"message"`
}

// Report is the findings on some files.
type Report struct {
	// Valid counts the objects, of all three kinds, with no error.
	Valid    int       `json:"validPolicies"`
	Findings []Finding `json:"items"`
}

// Check returns the findings on what was read, by file. objects include those of the set.
func Check(set *manifest.Set, faults manifest.ObjectErrors, objects *related.Objects, now time.Time) Report {
	report := Report{Findings: []Finding{}}
	for _, fault := range faults {
		report.add(Error, fault)
	}
	for _, defaults := range set.Defaults {
		if report.admit(defaults.Source, render.CheckDefaults(defaults.ResilienceDefaults)) {
			report.advise(defaults.Source, nil, adviseOnDefaults(defaults.ResilienceDefaults))
		}
	}
	for _, owner := range set.ServicePolicies {
		warnings, err := render.CheckServicePolicy(owner.ServicePolicy, now)
		if report.admit(owner.Source, err) {
			report.advise(owner.Source, warnings, adviseOnOwner(owner.ServicePolicy))
		}
	}
	objects = objects.Assuming(set.ResiliencePolicies()...)
	var valid []rendered
	for _, policy := range set.Policies {
		env := objects.Environment(policy.Namespace, now)
		result, err := render.Policy(policy.ResiliencePolicy, env)
		deps := related.Dependencies(policy.ResiliencePolicy, &result.Policy, env)
		if report.admit(policy.Source, errors.Join(err, plaintext(policy, deps))) {
			valid = append(valid, rendered{policy, result.Policy})
			report.advise(policy.Source, result.Warnings, adviseOnPolicy(policy.ResiliencePolicy, deps, env))
		}
	}
	for _, conflict := range conflicts(valid) {
		report.add(Advice, conflict)
	}
	slices.SortStableFunc(report.Findings, func(a, b Finding) int { return cmp.Compare(a.File, b.File) })
	return report
}

// admit records an object's errors, and reports whether it has none.
func (r *Report) admit(source manifest.Source, err error) bool {
	if err != nil {
		r.add(Error, source.Fault(err))
		return false
	}
	r.Valid++
	return true
}

// advise says each thing once, though it may hold for every dependency of allServices.
func (r *Report) advise(source manifest.Source, warnings []render.Warning, remarks []remark) {
	for _, warning := range warnings {
		r.add(Advice, source.Fault(errors.New(warning.Message)))
	}
	said := sets.New[string]()
	for _, remark := range slices.Concat(bareKeys(source.BareKeys), remarks) {
		if !said.Has(remark.Error()) {
			said.Insert(remark.Error())
			r.add(Advice, source.Fault(remark))
		}
	}
}

// add gives each error within a fault a finding of its own.
func (r *Report) add(severity Severity, fault manifest.ObjectError) {
	var parts []error
	finding := Finding{Severity: severity, File: fault.File, Object: fault.Object, Message: fault.Err.Error()}
	switch err := fault.Err.(type) { //nolint:errorlint // takes apart the very error, and not what it wraps
	case utilerrors.Aggregate:
		parts = err.Errors()
	case interface{ Unwrap() []error }:
		parts = err.Unwrap()
	case *field.Error:
		finding.Field, finding.Message = err.Field, err.ErrorBody()
	case remark:
		finding.Field, finding.Message = err.at.String(), err.text
	}
	if parts == nil {
		r.Findings = append(r.Findings, finding)
	}
	for _, fault.Err = range parts {
		r.add(severity, fault)
	}
}

// Count returns the number of findings of a severity.
func (r Report) Count(severity Severity) (n int) {
	for _, finding := range r.Findings {
		if finding.Severity == severity {
			n++
		}
	}
	return n
}

// Show writes a line for each finding, and a summary.
func (r Report) Show(screen *display.Screen) {
	for _, f := range r.Findings {
		style, where := display.Warning, f.Object
		if f.Severity == Error {
			style = display.Bad
		}
		if f.Field != "" {
			where += ": " + f.Field
		}
		screen.Line(display.Bold.Text(f.File+": "), style.Textf("%s: ", f.Severity), display.Plain.Textf("%s: %s", where, f.Message))
	}
	screen.Line(display.Plain.Textf("%s, %s, %s.", display.Count(r.Valid, "valid policy", "valid policies"),
		display.Count(r.Count(Error), "error", "errors"), display.Count(r.Count(Advice), "piece of advice", "pieces of advice")))
}
