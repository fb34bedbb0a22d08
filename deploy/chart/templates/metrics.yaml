{{- $metrics := .Values.metrics }}
{{- if $metrics.service.enabled }}
# The Service is headless, because each pod has its own metrics. It includes pods that are not ready, because their
# metrics show which readiness check fails.
apiVersion: v1
kind: Service
metadata:
  name: fitout-metrics
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "fitout.labels" . | nindent 4 }}
  {{- with $metrics.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "fitout.selector" . | nindent 4 }}
  ports:
    - { name: http, port: 8080, targetPort: http }
{{- end }}
{{- if $metrics.serviceMonitor.enabled }}
{{- if not $metrics.service.enabled }}{{ fail "metrics.serviceMonitor needs metrics.service." }}{{ end }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: fitout
  namespace: {{ quote .Release.Namespace }}
  labels: {{- merge (include "fitout.labels" . | fromYaml) $metrics.serviceMonitor.labels | toYaml | nindent 4 }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {{- include "fitout.selector" . | nindent 6 }}
  endpoints:
    - port: http
      path: /metrics
      interval: {{ quote $metrics.serviceMonitor.interval }}
{{- end }}
