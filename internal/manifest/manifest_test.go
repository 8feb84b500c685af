package manifest

import (
	"strings"
	"testing"
)

const header = "apiVersion: breakwater.dev/v1alpha1\nkind: ResiliencePolicy\nmetadata: {name: p}\n"

func read(input string) (*Set, error) {
	set := &Set{Namespace: "shop"}
	return set, set.Read("input", strings.NewReader(input))
}

func TestAKeyMayOverrideOneThatIsMerged(t *testing.T) {
	set, err := read(header + `spec:
  selector: {}
  dependencies:
  - &base {name: a, host: a.test, port: 80, timeouts: &slow {total: 9s}}
  - <<: *base
    name: b
    host: b.test
  - {<<: [{port: 81}, *base], name: c, timeouts: {<<: *slow, connect: 1s}}
`)
	if err != nil {
		t.Fatal(err)
	}
	b, c := set.Policies[0].Spec.Dependencies[1], set.Policies[0].Spec.Dependencies[2]
	if b.Name != "b" || b.Host != "b.test" || b.Port != 80 || b.Timeouts.Total != "9s" || c.Port != 81 || c.Timeouts.Total != "9s" || c.Timeouts.Connect != "1s" {
		t.Errorf("got %+v and %+v", b, c)
	}
}

func TestCommonMistakesSayWhatToWrite(t *testing.T) {
	for fields, want := range map[string]string{
		"host: a, port: 1, timeouts: {total: 500}":                        "write 500ms or 500s",
		"host: a, port: 1, timeouts: {total: '1.5'}":                      "write 1.5ms or 1.5s",
		"host: a, port: 1, timeouts: {idle: 0s}":                          "zero does not mean no limit",
		"host: a, port: 1, routes: [{name: r, retry: {maxDelay: 0}}]":     "zero does not mean no limit",
		"host: a, port: 1, circuitBreaker: {failureRatePercent: 50%}":     "write 50, with no % sign",
		"host: a, port: 1, circuitBreaker: {failureRatePercent: 0.5}":     "not a fraction: write 50",
		"host: a, port: 1, retry: {statusCodes: [5xx]}":                   "list each status",
		"host: a, port: 1, retry: {methods: [get]}":                       "write GET",
		"host: a, port: 1, routes: [{name: r, match: {path: '/a?b=c'}}]":  "match.query",
		"host: a, port: 1, routes: [{name: 7}]":                           "put it in quotes",
		"host: a, port: '80'":                                             "write 80, with no quotes",
		"service: {name: a}, port: http":                                  "go in a dependency's ports",
		"host: 'https://me:hunter2@a.test/v1', port: 1":                   "write host: a.test and port: 443",
		"host: 'a.test:8080', port: 1":                                    "write host: a.test and port: 8080",
		"host: 'a b', port: 1":                                            "must be a DNS name",
		"host: a, port: 1, fallback: {failover: {host: 'http://b.test'}}": "write host: b.test and port: 80",
		"host: a, port: 1, host: b":                                       `key "host" already set`,
	} {
		_, err := read(header + "spec: {selector: {}, dependencies: [{name: a, " + fields + "}]}")
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q", fields, err, want)
		}
	}
	if _, err := read(header + "spec:\n  selector:\n"); err == nil || !strings.Contains(err.Error(), "write selector: {}") {
		t.Errorf("a bare selector: got %v", err)
	}
}

func TestEachKindHasNamesOfItsOwn(t *testing.T) {
	object := func(kind, metadata, spec string) string {
		return "---\n{apiVersion: breakwater.dev/v1alpha1, kind: " + kind + ", metadata: {name: a, " + metadata + "}, spec: {" + spec + "}}\n"
	}
	all := object("ResiliencePolicy", "", "selector: {}") + object("ServicePolicy", "", "") + object("ResilienceDefaults", "namespace: stray", "")
	set, err := read(all)
	if err != nil || set.Len() != 3 || set.ServicePolicies[0].Namespace != "shop" || set.Defaults[0].Namespace != "" {
		t.Errorf("got %+v, %v", set, err)
	}
	if _, err := read(all + object("ResilienceDefaults", "", "")); err == nil || !strings.Contains(err.Error(), "the same name") {
		t.Errorf("got %v", err)
	}
}
