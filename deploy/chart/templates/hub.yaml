{{- /* The chart's own hub. */}}
{{- $fleet := include "npuguard.fleet" . | fromJson }}
{{- if $fleet.own }}
{{- $name := print (include "npuguard.name" .) "-hub" }}
{{- $hub := .Values.fleet.hub }}

{{- /* A hook, so that no bus is replaced before its CA exists, and so that the right to make Secrets does not last. */}}
{{- $secrets := dict "apiGroups" (list "") "resources" (list "secrets") }}
{{- $setup := dict "root" . "name" "hub-setup" "account" "hub-setup" "hook" 1 "api" true "job" true
  "args" (concat (list "hub" "setup" (print "--namespace=" .Release.Namespace) (print "--name=" $name) (print "--server=" (join "," $fleet.servers))
    "--alias=localhost" "--mount=/etc/npuguard-hub/server" "--store-dir=/var/lib/npuguard-hub") $fleet.revoked)
  "rules" (list
    (merge (dict "verbs" (list "create")) $secrets)
    (merge (dict "verbs" (list "get" "update") "resourceNames" (list (print $name "-keys") (print $name "-server") (print $name "-ca"))) $secrets)) }}
{{- include "npuguard.fleetAccount" $setup }}
{{- include "npuguard.fleetRights" $setup }}
---
apiVersion: batch/v1
kind: Job
{{ include "npuguard.fleetMetadata" (set $setup "hook" 2) }}
spec:
  template: {{- include "npuguard.fleetPod" $setup | nindent 4 }}

{{- $server := dict "root" . "name" "hub"
  "args" (list "hub" "serve" "--config=/etc/npuguard-hub/server/hub-$(INDEX).conf")
  "env" (list (dict "name" "INDEX" "valueFrom" (dict "fieldRef" (dict "fieldPath" "metadata.labels['apps.kubernetes.io/pod-index']"))))
  "mounts" (list (dict "name" "config" "mountPath" "/etc/npuguard-hub/server" "readOnly" true) (dict "name" "streams" "mountPath" "/var/lib/npuguard-hub"))
  "volumes" (list (dict "name" "config" "secret" (dict "secretName" (print $name "-server")))) }}
{{- if not $hub.storage.size }}
  {{- $_ := set $server "volumes" (append $server.volumes (dict "name" "streams" "emptyDir" dict)) }}
{{- end }}
---
apiVersion: v1
kind: Service
{{ include "npuguard.fleetMetadata" $server }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "npuguard.fleetSelector" $server | nindent 4 }}
  ports: [{name: client, port: 4222}, {name: leaf, port: 7422}, {name: cluster, port: 6222}]
---
apiVersion: apps/v1
kind: StatefulSet
{{ include "npuguard.fleetMetadata" $server }}
spec:
  serviceName: {{ $name }}
  replicas: {{ int $hub.servers }}
  podManagementPolicy: Parallel
  minReadySeconds: 15 # time for a restarted server to rejoin before the next one goes
  selector:
    matchLabels: {{- include "npuguard.fleetSelector" $server | nindent 6 }}
  template: {{- include "npuguard.fleetPod" $server | nindent 4 }}
  {{- with $hub.storage.size }}
  volumeClaimTemplates:
    - metadata: {name: streams}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: {{ quote . }}}}
        {{- with $hub.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
  {{- end }}
{{- if gt (int $hub.servers) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "npuguard.fleetMetadata" $server }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "npuguard.fleetSelector" $server | nindent 6 }}
{{- end }}

{{- /* No hook: "helm --wait" would run it only after the pods that wait for its streams. A Job cannot change, so each revision has its own. */}}
{{- $init := dict "root" . "name" "hub-init" "account" "hub-init" "joins" true "job" true
  "args" (list "hub" "init" "--wait=10m" (print "--replicas=" (int $hub.servers)) (print "--reset-limit=" (int .Values.fleet.resetLimit))
    (print "--isolation-limit=" (.Values.fleet.isolationLimit | default "10%"))) }}
{{- with $hub.journalGiB }}
  {{- $_ := set $init "args" (append $init.args (print "--journal-bytes=" (mul (int .) 1073741824))) }}
{{- end }}
{{- $pod := include "npuguard.fleetPod" $init }}
---
apiVersion: batch/v1
kind: Job
{{ include "npuguard.fleetMetadata" (set $init "suffix" (print "-" (print $pod .Release.Revision | sha256sum | trunc 6))) }}
spec:
  template: {{- $pod | nindent 4 }}
{{- end }}
