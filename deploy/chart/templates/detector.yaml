{{- include "npuguard.daemonSet" (dict "root" . "name" "detector" "args" (list "detector") "folders" (list "detector") "driver" true) }}
