# Argo CD health checks for Addons and AddonSets. To install them:
#   kubectl -n argocd patch configmap argocd-cm --type merge --patch-file health.yaml
# The scripts use none of the Lua libraries that Argo CD disables by default.
data:
  resource.customizations.health.fitout.dev_Addon: |
    local status = obj.status or {}
    if status.observedGeneration ~= obj.metadata.generation then
      return { status = "Progressing", message = "Waiting for Fitout to read this generation." }
    end
    local is = {}
    for _, condition in ipairs(status.conditions or {}) do
      is[condition.type] = condition.status
    end

    local health = "Progressing"
    if is.Stalled == "True" or is.Degraded == "True" or status.reason == "UninstallBlocked" then
      health = "Degraded"
    elseif status.reason == "Suspended" then
      health = "Suspended"
    elseif is.Ready == "True" then
      health = "Healthy"
    elseif is.Ready == "Unknown" then
      health = "Unknown"
    elseif status.phase == "Running" then
      -- Running but not Ready means a manual rollback, so the cluster does not run what Git asks for.
      health = "Degraded"
    end
    return { status = health, message = status.message }
  resource.customizations.health.fitout.dev_AddonSet: |
    local status = obj.status or {}
    if status.observedGeneration ~= obj.metadata.generation then
      return { status = "Progressing", message = "Waiting for Fitout to read this generation." }
    end
    local is = {}
    for _, condition in ipairs(status.conditions or {}) do
      is[condition.type] = condition.status
    end

    local health = "Progressing"
    if is.Stalled == "True" then
      health = "Degraded"
    elseif status.phase == "WaitingForApproval" or status.reason == "Suspended" then
      health = "Suspended"
    elseif is.Ready == "True" then
      health = "Healthy"
    elseif status.phase == "Complete" and #(status.failures or {}) > 0 then
      health = "Degraded"
    end
    return { status = health, message = status.message }
