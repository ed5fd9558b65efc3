{{- if not (include "npuguard.fleet" . | fromJson).clusterWriter }}
{{- $args := list "cmwriter" (print "--dry-run=" .Values.dryRun) }}
{{- include "npuguard.daemonSet" (dict "root" . "name" "cmwriter" "args" $args "folders" (list "cmwriter") "api" true) }}
{{- end }}
