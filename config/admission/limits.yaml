# A sample of an organisation's limits: at most three attempts for a call, and no injected faults.
# It needs Kubernetes 1.30 or later, and is not part of the install:
#   kubectl apply -f config/admission/limits.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: breakwater-limits
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [breakwater.dev]
      apiVersions: ["*"]
      operations: [CREATE, UPDATE]
      resources: [resiliencepolicies, servicepolicies, resiliencedefaults]
  matchConditions:
  # An object that is older than the limits must still take an override in an incident.
  - name: spec-is-written
    expression: oldObject == null || object.spec != oldObject.spec
  variables:
  # The built-in value is 3. For a lower cap, also write it in a ResilienceDefaults.
  - name: maxAttempts
    expression: "3"
  - name: spec
    expression: dyn(object.spec)
  # What holds rules and routes: a ServicePolicy's spec, the defaults, and each dependency.
  - name: sections
    expression: >-
      [variables.spec, variables.spec.?defaults.orValue({})] + variables.spec.?dependencies.orValue([])
  validations:
  - expression: >-
      variables.sections.all(section, ([section] + section.?routes.orValue([])).all(rules,
        rules.?retry.?maxAttempts.orValue(0) <= variables.maxAttempts))
    messageExpression: "'retry.maxAttempts may be at most ' + string(variables.maxAttempts) + ' in this cluster'"
  - expression: >-
      variables.sections.all(section, ([section] + section.?routes.orValue([])).all(rules, !has(rules.fault)))
    message: faults may not be injected in this cluster
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: breakwater-limits
spec:
  policyName: breakwater-limits
  # Start with [Warn] to see what would be refused.
  validationActions: [Deny]
  matchResources:
    # The namespaces that the limits hold in. ResilienceDefaults have none, and are always checked.
    namespaceSelector: {}
