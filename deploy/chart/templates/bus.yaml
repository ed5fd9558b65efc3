{{- /* It makes every role's credential, so it alone mounts the whole state directory. */}}
{{- $args := list "bus" (print "--bus-listen=127.0.0.1:" (int .Values.services.bus.port)) }}
{{- include "npuguard.daemonSet" (dict "root" . "name" "bus" "args" $args "folders" (list "")) }}
