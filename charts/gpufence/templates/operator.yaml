{{- $image := dict "image" (include "gpufence.image" .) "imagePullPolicy" .Values.image.pullPolicy }}
{{- $sidecar := merge $image .Values.sidecar }}
{{- $settings := set (pick .Values "autoscaled" "leakRetentionHours") "sidecar" $sidecar }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gpufence-operator
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "gpufence.labels" (list . "operator") | nindent 4 }}
spec:
  # Two operators would each promise the same free GPUs.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "gpufence.selector" (list . "operator") | nindent 6 }}
  template:
    metadata:
      labels: {{- include "gpufence.labels" (list . "operator") | nindent 8 }}
    spec:
      serviceAccountName: gpufence-operator
      {{- include "gpufence.placement" (list . .Values.operator) | indent 6 }}
      terminationGracePeriodSeconds: 10
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: operator
          image: {{ include "gpufence.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [operator]
          env:
            - {name: GPUFENCE_SETTINGS, value: {{ toJson $settings | quote }}}
          {{- include "gpufence.probes" . | nindent 10 }}
          resources: {{ toJson .Values.operator.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
