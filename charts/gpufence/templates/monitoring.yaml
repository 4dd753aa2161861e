{{- $monitoring := .Values.monitoring | default dict }}
{{- if $monitoring.podMonitors }}
{{- range $component := list "operator" "agent" }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: gpufence-{{ $component }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{ include "gpufence.monitoringLabels" (list $ $component dict) }}
spec:
  selector:
    matchLabels: {{- include "gpufence.selector" (list $ $component) | nindent 6 }}
  podMetricsEndpoints:
    - {port: probes, path: /metrics}
{{- end }}
{{- end }}
{{- if $monitoring.prometheusRule }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: gpufence
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ include "gpufence.monitoringLabels" (list . "operator" dict) }}
spec: {{- .Files.Get "monitoring/alerts.yaml" | trim | nindent 2 }}
{{- end }}
{{- if $monitoring.grafanaDashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: gpufence-grafana
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ include "gpufence.monitoringLabels" (list . "operator" (dict "grafana_dashboard" "1")) }}
data: {{- (.Files.Glob "monitoring/gpufence.json").AsConfig | nindent 2 }}
{{- end }}
