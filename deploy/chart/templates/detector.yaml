{{- $args := list "detector" }}
{{- $volumes := list (dict "name" "config" "path" "/etc/npuguard" "readOnly" true
  "source" (dict "configMap" (dict "name" (include "npuguard.faultConfig" .) "optional" true))) }}
{{- include "npuguard.daemonSet" (dict "root" . "name" "detector" "args" $args "folders" (list "detector") "volumes" $volumes "driver" true) }}
