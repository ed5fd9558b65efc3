{{- /* What the allocator may read for the sake of jobs. Each right is there only while its feature is on. */}}
{{- $name := include "npuguard.name" . }}
{{- $grants := list }}
{{- if include "npuguard.jobFiles" . }}
  {{- /* RBAC matches neither labels nor the beginnings of names. */}}
  {{- $grants = append $grants (dict "kind" "ClusterRole" "name" "job-files") }}
{{- end }}
{{- if and .Values.slowNode (not .Values.dryRun) }}
  {{- $grants = append $grants (dict "kind" "Role" "name" "slow-node" "only" "steptime-dtpgroup") }}
{{- end }}
{{- range $grants }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ .kind }}
metadata:
  name: {{ $name }}-{{ .name }}
  {{- if eq .kind "Role" }}
  namespace: kube-system
  {{- end }}
  labels: {{- include "npuguard.labels" $ | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [configmaps], verbs: [list, watch]{{ with .only }}, resourceNames: [{{ . }}]{{ end }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ .kind }}Binding
metadata:
  name: {{ $name }}-{{ .name }}
  {{- if eq .kind "Role" }}
  namespace: kube-system
  {{- end }}
  labels: {{- include "npuguard.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ .kind }}, name: {{ $name }}-{{ .name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}-allocator, namespace: {{ $.Release.Namespace | quote }}}
{{- end }}

{{/* Not empty if the allocator keeps jobs' files. An upgrade with --reuse-values may lack the value. */}}
{{- define "npuguard.jobFiles" -}}
{{- if and .Values.volcano.enabled (dig "jobFiles" true .Values.volcano) (not .Values.dryRun) }}true{{ end }}
{{- end }}
