{{- /* What the schema cannot say, or cannot say clearly. */}}
{{- $v := .Values }}
{{- if not (or $v.faultConfig.configMapName $v.simulator.enabled) }}
  {{- fail "set faultConfig.configMapName to the ConfigMap that holds Huawei's faultCode.json, such as mindx-dl-fault-config; or set simulator.enabled=true to try npuguard with no NPU" }}
{{- end }}
{{- if and $v.hooks.scripts $v.hooks.volume }}
  {{- fail "set hooks.scripts or hooks.volume, not both" }}
{{- end }}
{{- with $v.fleet.hub }}
  {{- if not (has (list .url .leafUrl .keysSecret .caSecret | compact | len) (list 0 4)) }}
    {{- fail "for a hub that you run, set all four of fleet.hub.url, leafUrl, keysSecret and caSecret; for the chart's own, set none" }}
  {{- end }}
{{- end }}
{{- if $v.fleet.enabled }}
  {{- if not (include "npuguard.knowsNodes" .) }}
    {{- fail (print "a fleet needs Kubernetes 1.30, whose tokens name a pod's node, and this is " .Capabilities.KubeVersion.Version) }}
  {{- end }}
  {{- if not (include "npuguard.ownNodeOnly" .) }}
    {{- fail "a fleet needs ownNodeOnly, or one node could change the issuer's pod and read every credential" }}
  {{- end }}
{{- end }}
{{- if and .Release.IsUpgrade (include "npuguard.fleet" . | fromJson).clusterWriter }}
  {{- $name := include "npuguard.name" . }}
  {{- $bus := lookup "apps/v1" "DaemonSet" .Release.Namespace (print $name "-bus") | toJson }}
  {{- $writer := lookup "apps/v1" "DaemonSet" .Release.Namespace (print $name "-cmwriter") | toJson }}
  {{- if and (contains "--dry-run=false" $writer) (not (contains "--hub-url=" $bus)) }}
    {{- fail "this would remove the nodes' cmwriters before any node has joined the hub: upgrade with fleet.cmwriter=node first, and again without it once \"npuguard status --all\" shows every node as current" }}
  {{- end }}
{{- end }}
{{- $taken := dict (toString (int $v.services.bus.port)) "services.bus.port" }}
{{- range $name, $service := $v.services }}
  {{- $port := toString (int $service.httpPort) }}
  {{- with get $taken $port }}
    {{- fail (printf "services.%s.httpPort and %s are both %s, and the pods share the node's network" $name . $port) }}
  {{- end }}
  {{- $_ := set $taken $port (printf "services.%s.httpPort" $name) }}
{{- end }}
