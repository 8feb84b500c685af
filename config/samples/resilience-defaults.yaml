# The platform team's values, in place of the built-in ones, for every policy in
# the namespaces that have the label env=prod.
apiVersion: breakwater.dev/v1alpha1
kind: ResilienceDefaults
metadata:
  name: production
spec:
  namespaceSelector:
    matchLabels: {env: prod}
  defaults:
    timeouts: {response: 3s}
    retry: {maxAttempts: 2}
