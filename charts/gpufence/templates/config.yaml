{{- $exempt := append .Values.enforcement.exemptNamespaces .Release.Namespace }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: gpufence
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "gpufence.labels" (list . "agent") | nindent 4 }}
data:
  enforcement.json: {{ set (deepCopy .Values.enforcement) "exemptNamespaces" $exempt | toJson | quote }}
