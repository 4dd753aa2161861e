{{- $action := dig "visibleDevices" "Allow" (.Values.policies | default dict) }}
{{- if ne $action "Allow" }}
{{- $repository := trimSuffix "@sha256" .Values.image.repository }}
{{- $image := printf "^%s(:[\\w.-]+)?(@sha256:[0-9a-f]+)?$" (regexQuoteMeta $repository) }}
{{- $gate := "n=0; until [ -e /run/gpufence/ready ]; do [ $((n += 1)) -lt 100 ] && sleep 0.02 || sleep 0.5; done" }}
{{- /* Variables that choose which code a process loads. */}}
{{- $loaders := "^(PATH|ENV|GCONV_PATH|GLIBC_TUNABLES|(_*PYTHON|__PYVENV|LD_|BASH_|OPENSSL_).*)$|=" }}
{{- /* The sidecar's own folders, and where webhooks put tokens, sockets, certificates and time zones. */}}
{{- $folders := "/etc/gpufence|/run/gpufence|/var/run/secrets|/var/run/datadog|/vault|/etc/ssl/certs|/etc/pki/ca-trust|/etc/localtime|/usr/share/zoneinfo" }}
{{- $mounts := printf "^(%s)(/[\\w-][\\w.-]*)*/?$" $folders }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: gpufence-visible-devices
  labels: {{- include "gpufence.labels" (list . "operator") | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE, UPDATE]}
      - {apiGroups: [""], apiVersions: [v1], resources: [pods/ephemeralcontainers], operations: [UPDATE]}
  matchConditions:
    - name: not-exempt
      expression: >-
        !(request.namespace in {{ append .Values.enforcement.exemptNamespaces .Release.Namespace | toJson }})
  variables:
    - name: ignored
      expression: >-
        has(namespaceObject.metadata.labels) && 'gpufence.dev/enforce' in namespaceObject.metadata.labels &&
        namespaceObject.metadata.labels['gpufence.dev/enforce'].lowerAscii() == 'ignore'
    {{- range $name := list "object" "oldObject" }}
    - name: {{ $name }}Containers
      expression: >-
        {{ $name }} == null ? [] : dyn({{ $name }}.spec).containers +
        dyn({{ $name }}.spec).?initContainers.orValue([]) + dyn({{ $name }}.spec).?ephemeralContainers.orValue([])
    {{- end }}
    # A container that was admitted before is left alone, unless it is a sidecar that gets another image.
    - name: setters
      expression: >-
        variables.objectContainers.filter(c,
          c.?env.orValue([]).exists(e, e.name == 'NVIDIA_VISIBLE_DEVICES' &&
            (has(e.valueFrom) || !(e.?value.orValue('') in ['', 'void', 'none']))) &&
          !variables.oldObjectContainers.exists(old,
            old.name == c.name && (c.name != 'gpufence-sidecar' || old.image == c.image)))
    - name: offenders
      {{- if eq .Values.sidecar.mode "GateOnly" }}
      expression: variables.setters.map(c, c.name)
      {{- else }}
      # The sidecar passes if it can run only its own code. A mount inside another could follow a link out of it.
      expression: >-
        variables.setters.filter(c, !(
          c.name == 'gpufence-sidecar' && c.image.matches({{ toJson $image }}) &&
          c.?command.orValue([]) == ['gpufence-sidecar'] &&
          !has(c.args) && !has(c.workingDir) && !has(c.lifecycle) && !has(c.envFrom) && !has(c.volumeDevices) &&
          !has(c.livenessProbe) && !has(c.readinessProbe) &&
          c.?startupProbe.?exec.?command.orValue([]) == ['sh', '-c', {{ quote $gate }}] &&
          c.terminationMessagePath == '/dev/termination-log' &&
          !c.env.exists(e, e.name.matches({{ toJson $loaders }})) &&
          c.?volumeMounts.orValue([]).all(m, m.mountPath.matches({{ toJson $mounts }}) &&
            !c.volumeMounts.exists(inner, inner.mountPath != m.mountPath &&
              inner.mountPath.startsWith(m.mountPath + (m.mountPath.endsWith('/') ? '' : '/'))))
        )).map(c, c.name)
      {{- end }}
  validations:
    - expression: size(variables.offenders) == 0 || variables.ignored
      reason: Forbidden
      messageExpression: >-
        'container ' + variables.offenders.join(', ') + ' sets NVIDIA_VISIBLE_DEVICES, which reaches GPUs that the ' +
        'pod was not given. Remove it and set resources.limits["nvidia.com/gpu"], or set it to void'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: gpufence-visible-devices
  labels: {{- include "gpufence.labels" (list . "operator") | nindent 4 }}
spec:
  policyName: gpufence-visible-devices
  validationActions: [{{ $action }}, Audit]
{{- end }}
