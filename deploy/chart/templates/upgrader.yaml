{{- $args := list "upgrader" }}
{{- if and .Values.resets.enabled .Values.resets.duoFailsTogether }}
  {{- $args = append $args "--hot-reset=0" }}
{{- end }}
{{- $env := dict }}
{{- if .Values.faultConfig.starter }}
  {{- /* Not a flag, so that "npuguard explain" in this pod tells of the rules that are in force. */}}
  {{- $env = dict "NPUGUARD_STARTER_POLICY" "true" }}
{{- end }}
{{- include "npuguard.daemonSetsByPolicy" (dict "root" . "name" "upgrader" "args" $args "env" $env "folders" (list "upgrader") "words" .Values.faultConfig.wordsConfigMapName) }}
