{{- $args := list "detector" }}
{{- $volumes := list (dict "name" "config" "path" "/etc/npuguard" "readOnly" true
  "source" (dict "configMap" (dict "name" (include "npuguard.faultConfig" .) "optional" true))) }}
{{- /* Variables, so that the doctor in this pod sees them too. */}}
{{- $dies := dict "NPUGUARD_DRY_RUN" .Values.dryRun "NPUGUARD_SINGLE_DIE" (.Values.singleDie | default false) }}
{{- if .Values.mixedInsert }}
  {{- $_ := set $dies "NPUGUARD_MIXED_INSERT" "true" }}
{{- end }}
{{- /* The folder and not the file, which may come later, or be replaced. */}}
{{- if and .Values.hostPaths.nicMap (not .Values.simulator.enabled) }}
  {{- $volumes = append $volumes (dict "name" "nic-map" "path" "/user/mindx-dl/npu" "readOnly" true
    "source" (dict "hostPath" (dict "path" .Values.hostPaths.nicMap "type" "DirectoryOrCreate"))) }}
{{- end }}
{{- if and .Values.hostPaths.rasNetRoot (not .Values.dryRun) }}
  {{- $args = append $args "--ras-net-root-path=/ras-net" }}
  {{- $volumes = append $volumes (dict "name" "ras-net" "path" "/ras-net"
    "source" (dict "hostPath" (dict "path" .Values.hostPaths.rasNetRoot "type" "DirectoryOrCreate"))) }}
{{- end }}
{{- include "npuguard.daemonSet" (dict "root" . "name" "detector" "args" $args "env" $dies "folders" (list "detector") "volumes" $volumes "driver" true "hostPID" true) }}
