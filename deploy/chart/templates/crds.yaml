{{- /*
The CRDs are templates, because Helm never upgrades the files in a crds/ folder. Their annotations tell Helm and Argo CD
never to delete them: deleting the Addon CRD deletes every Addon, and so uninstalls every addon on every cluster.
*/}}
{{- $keep := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false" }}
{{- range $pattern, $wanted := dict "definitions/*.fitout.dev.yaml" .Values.crds.install "definitions/*.tkestack.io.yaml" .Values.tke.crds }}
{{- if $wanted }}
{{- range $path, $_ := $.Files.Glob $pattern }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- $_ := merge $crd.metadata (dict "annotations" $keep "labels" (include "fitout.labels" $ | fromYaml)) }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
{{- end }}
