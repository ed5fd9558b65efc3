{{- /* It makes every role's credential, so it alone mounts the whole state directory. */}}
{{- $args := list "bus" (print "--bus-listen=127.0.0.1:" (int .Values.services.bus.port)) }}
{{- $fleet := include "npuguard.fleet" . | fromJson }}
{{- if $fleet }}
  {{- $args = concat $args (list (print "--hub-url=" $fleet.leafUrl) "--hub-credential=/var/lib/npuguard/hub/credential" "--hub-ca=/etc/npuguard-hub/ca/ca.crt") }}
{{- end }}
{{- if $fleet.clusterWriter }}
  {{- $args = append $args "--writer=cluster" }}
{{- end }}
{{- /* For the commands that are run in this pod: tune keeps a long journal in a temporary file. */}}
{{- $volumes := list (dict "name" "tmp" "path" "/tmp" "source" (dict "emptyDir" dict)) }}
{{- include "npuguard.daemonSet" (dict "root" . "name" "bus" "args" $args "folders" (list "") "volumes" $volumes "joins" $fleet) }}
