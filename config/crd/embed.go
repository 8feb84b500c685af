// Package crd embeds the generated CustomResourceDefinitions, so that programs
// can check a policy by the API server's own rules.
package crd

import _ "embed"

// The CustomResourceDefinitions, in YAML.
var (
	//go:embed bases/breakwater.dev_resiliencepolicies.yaml
	ResiliencePolicy []byte
	//go:embed bases/breakwater.dev_servicepolicies.yaml
	ServicePolicy []byte
	//go:embed bases/breakwater.dev_resiliencedefaults.yaml
	ResilienceDefaults []byte
)
