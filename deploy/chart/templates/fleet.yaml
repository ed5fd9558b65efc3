{{- /* What runs beside the hub, whoever runs that. */}}
{{- $fleet := include "npuguard.fleet" . | fromJson }}
{{- if $fleet }}
{{- $name := include "npuguard.name" . }}
{{- $grants := dict "bus" "node" "web" "observer" "operator" "operator" }}
{{- if $fleet.own }}
  {{- $_ := set $grants "hub-init" "admin" }}
{{- end }}
{{- range $account, $_ := $grants }}
{{- include "npuguard.fleetAccount" (dict "root" $ "name" $account) }}
{{- end }}

{{- if $fleet.clusterWriter }}
{{- $_ := set $grants "cmwriter" "cmwriter" }}
{{- $shards := int (.Values.fleet.cmwriterShards | default 1) }}
{{- $leaseNames := list }}
{{- range $i := until $shards }}
  {{- $suffix := eq $i 0 | ternary "" (print "-" $i) }}
  {{- $leaseNames = append $leaseNames (print "npuguard-cmwriter" $suffix) }}
  {{- $args := list "cmwriter" "--cluster" "--http-listen=0.0.0.0:11277" }}
  {{- if gt $shards 1 }}
    {{- $args = append $args (printf "--shard=%d/%d" $i $shards) }}
  {{- end }}
{{- include "npuguard.fleetDeployment" (dict "root" $ "name" (print "cluster-cmwriter" $suffix) "sized" "cluster-cmwriter" "replicas" 2 "account" "cmwriter"
  "api" true "joins" true "args" $args "port" 11277 "probe" "HTTP" "ready" "/readyz") }}
{{- end }}
{{- $leases := dict "apiGroups" (list "coordination.k8s.io") "resources" (list "leases") }}
{{- include "npuguard.fleetRights" (dict "root" . "name" "cluster-cmwriter" "namespace" "kube-system" "account" "cmwriter" "rules" (list
  (merge (dict "verbs" (list "create")) $leases)
  (merge (dict "verbs" (list "get" "update") "resourceNames" $leaseNames) $leases))) }}
{{- end }}

{{- /* It has no login. On loopback only a port forward reaches it. */}}
{{- include "npuguard.fleetDeployment" (dict "root" . "name" "web" "replicas" 1 "account" "web" "joins" true
  "args" (list "hub" "web" (print "--http-listen=" .Values.http.address ":11260")) "port" 11260 "probe" "HTTP" "service" true
  "loopback" (eq .Values.http.address "127.0.0.1")) }}
{{- include "npuguard.fleetDeployment" (dict "root" . "name" "operator" "replicas" 1 "account" "operator" "joins" true) }}

{{- $args := list "hub" "issuer" "--keys=/etc/npuguard-hub" "--https-listen=0.0.0.0:11261" (print "--host=" $fleet.issuer)
  (print "--namespace=" .Release.Namespace) (print "--valid-for=" .Values.fleet.credentialLife) }}
{{- range $account, $role := $grants }}
  {{- $args = append $args (printf "--grant=%s-%s=%s" $name $account $role) }}
{{- end }}
{{- $args = concat $args $fleet.revoked }}
{{- $items := list (dict "key" "nodes.nk" "path" "nodes.nk") (dict "key" "clients.nk" "path" "clients.nk") (dict "key" "ca.pem" "path" "ca.pem") }}
{{- include "npuguard.fleetAccount" (dict "root" . "name" "issuer") }}
{{- include "npuguard.fleetRights" (dict "root" . "name" "issuer" "account" "issuer" "clusterWide" true "rules" (list
  (dict "apiGroups" (list "authentication.k8s.io") "resources" (list "tokenreviews") "verbs" (list "create")))) }}
{{- include "npuguard.fleetDeployment" (dict "root" . "name" "issuer" "replicas" 2 "account" "issuer" "api" true
  "args" $args "port" 11261 "probe" "HTTPS" "service" true
  "mounts" (list (dict "name" "keys" "mountPath" "/etc/npuguard-hub/secret" "readOnly" true))
  "volumes" (list (dict "name" "keys" "secret" (dict "secretName" $fleet.keys "items" $items)))) }}
{{- end }}
