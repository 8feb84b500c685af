apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- manifests.yaml # generated from the markers in internal/injector
commonAnnotations:
  # Otherwise AKS edits each namespaceSelector, which fails the next server-side
  # apply and shows as drift. The selectors leave out its namespaces themselves.
  admissions.enforcer/disabled: "true"
