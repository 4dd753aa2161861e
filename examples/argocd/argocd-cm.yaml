# Argo CD's health check for a TrainingJob. Its Lua is tested, but not inside Argo CD.
#   kubectl patch configmap argocd-cm -n argocd --patch-file examples/argocd/argocd-cm.yaml
data:
  resource.customizations.health.gpufence.dev_TrainingJob: |
    local status = obj.status or {}
    local message = status.message
    if message == nil or message == "" then
      message = status.phase or "Waiting for the gpufence operator"
    end
    if status.verdict == "Leaking" and status.phase ~= "Failed" then
      return {status = "Degraded", message = "A worker used a GPU that it was not given; see its GPULeak"}
    end
    local health = {Succeeded = "Healthy", Failed = "Degraded", Suspended = "Suspended"}
    return {status = health[status.phase or ""] or "Progressing", message = message}
