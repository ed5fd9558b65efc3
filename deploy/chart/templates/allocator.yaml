{{- $v := .Values }}
{{- $access := ternary "env" $v.chipAccess $v.simulator.enabled }}
{{- $dra := include "npuguard.dra" . }}
{{- /* A DRA driver tells kubelet the path of its socket, so that must be the same in the pod as on the host. */}}
{{- $kubelet := dir (clean $v.hostPaths.podResources) }}
{{- $args := list "allocator" (print "--kubelet-dir=" $kubelet) "--dev-dir=/host/dev"
  (print "--chip-access=" $access) (print "--volcano=" $v.volcano.enabled) (print "--dry-run=" $v.dryRun) }}
{{- /* Folders and not sockets, which kubelet replaces at each start. */}}
{{- $volumes := list (dict "name" "pod-resources" "path" (print $kubelet "/pod-resources") "readOnly" true
  "source" (dict "hostPath" (dict "path" $v.hostPaths.podResources "type" "Directory"))) }}
{{- if not $v.dryRun }}
  {{- $volumes = append $volumes (dict "name" "device-plugins" "path" (print $kubelet "/device-plugins")
    "source" (dict "hostPath" (dict "path" $v.hostPaths.devicePlugins "type" "Directory"))) }}
{{- end }}
{{- if and (not $v.dryRun) (ne $access "env") }}
  {{- /* To see which device nodes exist. It has no right to open them. */}}
  {{- $volumes = append $volumes (dict "name" "dev" "path" "/host/dev" "readOnly" true
    "source" (dict "hostPath" (dict "path" "/dev" "type" "Directory"))) }}
{{- end }}
{{- /* For "npuguard doctor". The allocator itself learns it from the resetter. */}}
{{- $env := ternary (dict "NPUGUARD_RESET_DRAIN" "evict") dict (eq (include "npuguard.evicts" .) "true") }}
{{- /* Variables and not flags, so that the doctor sees them too. */}}
{{- $env = merge $env (include "npuguard.offerEnv" . | fromJson) }}
{{- if and $v.mixedInsert (eq $access "env") }}
  {{- fail "mixedInsert gives device nodes: leave simulator.enabled off, and chipAccess at auto" }}
{{- end }}
{{- if not $v.dryRun }}
  {{- /* A device plugin needs them too: it offers nothing beside a DRA driver, and lets go of the claims that one has left. */}}
  {{- $folders := dict "plugins-registry" (print $kubelet "/plugins_registry") "dra-plugin" (print $kubelet "/plugins/npu.huawei.com") }}
  {{- if $dra }}
    {{- $_ := set $folders "cdi" "/var/run/cdi" }}
  {{- end }}
  {{- range $name, $path := $folders }}
    {{- $volumes = append $volumes (dict "name" $name "path" $path "source" (dict "hostPath" (dict "path" $path "type" "DirectoryOrCreate"))) }}
  {{- end }}
{{- end }}
{{- if and $dra (not $v.dryRun) (ne $access "env") }}
  {{- /* The list of the driver's files, and where they are. The host's whole root would show every credential. */}}
  {{- $_ := set $env "NPUGUARD_HOST_ROOT" "/host/root" }}
  {{- range $name, $path := dict "driver-list" "/etc/ascend-docker-runtime.d" "driver-files" "/usr/local" }}
    {{- $source := dict "hostPath" (dict "path" $path "type" "DirectoryOrCreate") }}
    {{- $volumes = append $volumes (dict "name" $name "path" (print "/host/root" $path) "readOnly" true "source" $source) }}
  {{- end }}
{{- end }}
{{- if and $v.softShareDir (not $v.dryRun) }}
  {{- /* Apart from all else, as the directory may be anywhere, such as in /dev/shm. */}}
  {{- $_ := set $env "NPUGUARD_SOFT_SHARE_ROOT" "/host/soft" }}
  {{- range $i, $path := list "/etc/enpu" (clean $v.softShareDir) | uniq }}
    {{- $source := dict "hostPath" (dict "path" $path "type" "DirectoryOrCreate") }}
    {{- $volumes = append $volumes (dict "name" (print "soft-share-" $i) "path" (print "/host/soft" $path) "source" $source) }}
  {{- end }}
{{- end }}
{{- $splits := and $v.dynamicVnpu (not $v.dryRun) }}
{{- if and $splits (not $v.simulator.enabled) }}
  {{- /* The driver's own record of vNPUs, which it fills in if empty, and its lock on that. It sees the host's processes to know which vNPUs are open. */}}
  {{- range list
    (dict "name" "vnpu-config" "path" "/etc/vnpu.cfg" "type" "FileOrCreate")
    (dict "name" "vnpu-lock" "path" "/run/vnpu_cfg_lock" "type" "DirectoryOrCreate") }}
    {{- $volumes = append $volumes (dict "name" .name "path" .path "source" (dict "hostPath" (pick . "path" "type"))) }}
  {{- end }}
{{- end }}
{{- if $v.slowNode }}
  {{- $_ := set $env "NPUGUARD_SLOW_NODE" "true" }}
{{- end }}
{{- if include "npuguard.jobFiles" . }}
  {{- $_ := set $env "NPUGUARD_VOLCANO" "true" }}
  {{- range list "restore/reset" "cluster-info/datatrace-config" }}
    {{- $source := dict "hostPath" (dict "path" (print ($v.hostPaths.jobFiles | default "/user") "/" . | clean) "type" "DirectoryOrCreate") }}
    {{- $volumes = append $volumes (dict "name" (print "jobs-" (base .)) "path" (print "/user/" .) "source" $source) }}
  {{- end }}
{{- else if $v.volcano.enabled }}
  {{- $_ := set $env "NPUGUARD_JOB_FILES_DIR" "" }}
{{- end }}
{{- include "npuguard.daemonSet" (dict "root" . "name" "allocator" "args" $args "env" $env "folders" (list "allocator") "volumes" $volumes "api" true "driver" $splits "hostPID" $splits) }}
