{{- if include "npuguard.dra" . }}
{{- if semverCompare "<1.34.0-0" .Capabilities.KubeVersion.Version }}
  {{- fail (print "allocation=dra needs Kubernetes 1.34, and this is " .Capabilities.KubeVersion.Version) }}
{{- end }}
{{- if not .Values.dryRun }}
{{- $name := include "npuguard.name" . }}
{{- $metadata := include "npuguard.fleetMetadata" (dict "root" . "name" "dra" "clusterWide" true) }}
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata:
  name: npu.huawei.com
  labels: {{- include "npuguard.labels" . | nindent 4 }}
spec:
  selectors:
    - cel: {expression: device.driver == "npu.huawei.com"}
---
{{- /* own-node.yaml holds each node to its own slices. */}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ $metadata }}
rules:
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims], verbs: [get]}
  - {apiGroups: [resource.k8s.io], resources: [resourceslices], verbs: [list, watch, create, update, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
{{ $metadata }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}-dra}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}-allocator, namespace: {{ .Release.Namespace | quote }}}
{{- end }}
{{- end }}

{{/* Not empty if chips are offered by DRA. An upgrade with --reuse-values may lack the value. */}}
{{- define "npuguard.dra" -}}
{{ if eq (toString .Values.allocation) "dra" }}true{{ end }}
{{- end }}
