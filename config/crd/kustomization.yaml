apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- bases/breakwater.dev_resiliencepolicies.yaml
- bases/breakwater.dev_servicepolicies.yaml
- bases/breakwater.dev_resiliencedefaults.yaml
