{{- define "gpufence.image" -}}
{{- /* Only a small whole number prints as it was written. */}}
{{- if and (kindIs "float64" .Values.image.tag) (not (regexMatch "^[0-9]+$" (toString .Values.image.tag))) }}
{{- fail "image.tag was read as a number, which can change it; put it in quotes" }}
{{- end -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{/* Takes a list of the root context and a component's name. */}}
{{- define "gpufence.selector" -}}
app.kubernetes.io/name: gpufence
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "gpufence.labels" -}}
{{ include "gpufence.selector" . }}
app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end }}

{{/* Takes a list of the root context, a component's name and default labels, which monitoring.labels overrides. */}}
{{- define "gpufence.monitoringLabels" -}}
{{- $own := include "gpufence.labels" (initial .) | fromYaml }}
{{- merge dict ((first .).Values.monitoring.labels | default dict) (last .) $own | toJson }}
{{- end }}

{{/* Takes a list of the root context and a component's values. */}}
{{- define "gpufence.placement" -}}
{{- $fields := pick (last .) "nodeSelector" "tolerations" "affinity" "priorityClassName" "runtimeClassName" }}
{{- range $key, $value := set $fields "imagePullSecrets" (first .).Values.imagePullSecrets }}
{{- if $value }}
{{ $key }}: {{ toJson $value }}
{{- end }}
{{- end }}
{{- end }}

{{- define "gpufence.probes" -}}
ports:
  - {name: probes, containerPort: 8080}
startupProbe:
  httpGet: {path: /readyz, port: probes}
  periodSeconds: 1
  timeoutSeconds: 5
  failureThreshold: 600
livenessProbe:
  httpGet: {path: /healthz, port: probes}
  timeoutSeconds: 5
{{- end }}
