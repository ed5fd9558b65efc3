{{- $args := list "detector" }}
{{- $volumes := list (dict "name" "config" "path" "/etc/npuguard" "readOnly" true
  "source" (dict "configMap" (dict "name" (include "npuguard.faultConfig" .) "optional" true))) }}
{{- /* Variables, so that the doctor in this pod sees them too. */}}
{{- $dies := dict "NPUGUARD_DRY_RUN" .Values.dryRun "NPUGUARD_SINGLE_DIE" (.Values.singleDie | default false) }}
{{- include "npuguard.daemonSet" (dict "root" . "name" "detector" "args" $args "env" $dies "folders" (list "detector") "volumes" $volumes "driver" true "hostPID" true) }}
