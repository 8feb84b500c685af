# A merge patch for Argo CD's ConfigMap argocd-cm. It reads Ready and Stalled
# alone, so an open breaker never makes an Application Degraded.
data:
  resource.customizations.health.breakwater.dev_ResiliencePolicy: &check |
    local status = obj.status or {}
    if status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "The operator has not seen this generation"}
    end
    local conditions = {}
    for _, condition in ipairs(status.conditions or {}) do
      conditions[condition.type] = condition
    end
    local ready = conditions.Ready or {}
    if conditions.Stalled then
      return {status = "Degraded", message = conditions.Stalled.message}
    elseif ready.status == "True" then
      return {status = "Healthy", message = ready.message}
    end
    return {status = "Progressing", message = ready.message}
  resource.customizations.health.breakwater.dev_ServicePolicy: *check
  resource.customizations.health.breakwater.dev_ResilienceDefaults: *check
