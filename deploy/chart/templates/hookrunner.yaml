{{- $h := .Values.hooks }}
{{- $name := include "npuguard.name" . }}
{{- $executables := $h.volume | default (dict "configMap" (dict "name" (print $name "-scripts") "defaultMode" 0755)) }}
{{- $volumes := list (dict "name" "hooks" "path" "/opt/npuguard/hooks" "readOnly" true "source" $executables) }}
{{- $template := "npuguard.daemonSetsByPolicy" }}
{{- if $h.plugins }}
  {{- /* It then reads nothing of the fault configuration. */}}
  {{- $template = "npuguard.daemonSet" }}
  {{- $source := dict "configMap" (dict "name" (print $name "-plugins") "optional" true) }}
  {{- $volumes = prepend $volumes (dict "name" "config" "path" "/etc/npuguard" "readOnly" true "source" $source) }}
{{- end }}
{{- $args := list "hookrunner" (print "--dry-run=" .Values.dryRun) }}
{{- $webhook := $h.webhook | default dict }}
{{- with $webhook.secretName }}
  {{- /* Optional, so that a missing Secret stops no other plugin. A folder, so that kubelet brings a new URL. */}}
  {{- $source := dict "secret" (dict "secretName" . "optional" true "defaultMode" 0400) }}
  {{- $volumes = append $volumes (dict "name" "webhook" "path" "/etc/npuguard-webhook" "readOnly" true "source" $source) }}
  {{- $args = append $args "--webhook-url-file=/etc/npuguard-webhook/url" }}
{{- end }}
{{- if and $webhook.template (not $h.plugins) }}
  {{- fail "hooks.webhook.template needs hooks.plugins: list the plugins there, or put webhookTemplate.json beside them in the fault configuration" }}
{{- end }}
{{- include $template (dict "root" . "name" "hookrunner" "args" $args "folders" (list "hookrunner") "volumes" $volumes "driver" true "hostPID" true
  "env" (dict "NPUGUARD_HOOKS_DIR" "/opt/npuguard/hooks")) }}
{{- if not $h.volume }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-scripts
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "npuguard.labels" . | nindent 4 }}
data: {{ $h.scripts | default dict | toJson }}
{{- end }}
{{- if $h.plugins }}
{{- $plugins := deepCopy $h.plugins }}
{{- range $plugins }}
  {{- /* YAML reads ON and OFF without quotes as true and false. */}}
  {{- if kindIs "bool" .state }}{{ $_ := set . "state" (ternary "ON" "OFF" .state) }}{{ end }}
{{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-plugins
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "npuguard.labels" . | nindent 4 }}
data:
  hotResetPluginConfiguration.json: {{ toPrettyJson $plugins | quote }}
  {{- with $webhook.template }}
  webhookTemplate.json: {{ quote . }}
  {{- end }}
{{- end }}
