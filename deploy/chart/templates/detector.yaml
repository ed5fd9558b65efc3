{{- $args := list "detector" }}
{{- $volumes := list }}
{{- /* Variables, so that the doctor in this pod sees them too. */}}
{{- $env := dict "NPUGUARD_DRY_RUN" .Values.dryRun "NPUGUARD_SINGLE_DIE" (.Values.singleDie | default false) }}
{{- $env = merge $env (include "npuguard.offerEnv" . | fromJson) }}
{{- /* No mount: most nodes lack the folder, and on a read-only root the pod would wait for it for ever.
An upgrade with --reuse-values may lack the value. */}}
{{- $nicMap := dig "nicMap" "/user/mindx-dl/npu" .Values.hostPaths }}
{{- if and $nicMap (not .Values.simulator.enabled) }}
  {{- $_ := set $env "NPUGUARD_NIC_MAP" (clean (print "/proc/1/root" $nicMap "/npu-nic-mapping.json")) }}
{{- end }}
{{- if and .Values.hostPaths.rasNetRoot (not .Values.dryRun) }}
  {{- $args = append $args "--ras-net-root-path=/ras-net" }}
  {{- $volumes = append $volumes (dict "name" "ras-net" "path" "/ras-net"
    "source" (dict "hostPath" (dict "path" .Values.hostPaths.rasNetRoot "type" "DirectoryOrCreate"))) }}
{{- end }}
{{- include "npuguard.daemonSetsByPolicy" (dict "root" . "name" "detector" "args" $args "env" $env "folders" (list "detector") "volumes" $volumes "driver" true "hostPID" true) }}
