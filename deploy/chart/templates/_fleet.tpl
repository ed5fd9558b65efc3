{{/* What the fleet's templates share, as JSON. All of it is empty while the fleet is off. */}}
{{- define "npuguard.fleet" -}}
{{- $f := .Values.fleet }}
{{- $name := include "npuguard.name" . }}
{{- $out := dict }}
{{- if $f.enabled }}
  {{- $out = dict "url" $f.hub.url "leafUrl" $f.hub.leafUrl "own" (not $f.hub.url)
    "keys" ($f.hub.keysSecret | default (print $name "-hub-keys"))
    "ca" ($f.hub.caSecret | default (print $name "-hub-ca"))
    "issuer" (printf "%s-issuer.%s.svc" $name .Release.Namespace)
    "revoked" list
    "clusterWriter" (and (eq $f.cmwriter "cluster") (not .Values.dryRun)) }}
  {{- /* A flag, and no variable: an image that cannot revoke must fail, not pass it over. */}}
  {{- range $f.revoked }}
    {{- $_ := set $out "revoked" (append $out.revoked (print "--revoked=" .)) }}
  {{- end }}
  {{- if $out.own }}
    {{- $servers := list }}
    {{- range until (int $f.hub.servers) }}
      {{- $servers = append $servers (printf "%s-hub-%d.%s-hub.%s.svc" $name . $name $.Release.Namespace) }}
    {{- end }}
    {{- $_ := set $out "servers" $servers }}
    {{- $_ = set $out "url" (print "tls://" (join ":4222,tls://" $servers) ":4222") }}
    {{- $_ = set $out "leafUrl" (print "tls://" (join ":7422,tls://" $servers) ":7422") }}
  {{- end }}
{{- end }}
{{- toJson $out }}
{{- end }}

{{- define "npuguard.image" -}}
image: {{ print .Values.image.repository ":" (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext: {readOnlyRootFilesystem: true, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}, seccompProfile: {type: RuntimeDefault}}
{{- end }}

{{/* The container that fetches a pod's credential. It takes root, volume (where the credential goes) and once. */}}
{{- define "npuguard.join" -}}
- name: {{ .once | ternary "first-join" "join" }}
  {{- include "npuguard.image" .root | nindent 2 }}
  args:
    - hub
    - join
    - --issuer-url=https://{{ (include "npuguard.fleet" .root | fromJson).issuer }}:11261
    - --hub-ca=/etc/npuguard-hub/ca/ca.crt
    - --token-file=/var/run/npuguard-token/token
    - --out=/var/lib/npuguard/hub/credential
    - --once={{ .once }}
    - --log-format={{ .root.Values.log.format }}
  resources: {requests: {cpu: 1m, memory: 16Mi}, limits: {memory: 256Mi}}
  volumeMounts:
    - {name: {{ .volume }}, mountPath: /var/lib/npuguard/hub}
    - {name: hub-ca, mountPath: /etc/npuguard-hub/ca, readOnly: true}
    - {name: hub-token, mountPath: /var/run/npuguard-token, readOnly: true}
{{- end }}

{{/* The token opens nothing but the issuer. */}}
{{- define "npuguard.joinVolumes" -}}
- name: hub-ca
  secret: {secretName: {{ (include "npuguard.fleet" . | fromJson).ca | quote }}, items: [{key: ca.crt, path: ca.crt}]}
- name: hub-token
  projected: {sources: [{serviceAccountToken: {audience: npuguard-hub, expirationSeconds: 3600, path: token}}]}
{{- end }}

{{/* An object's metadata. It takes root, name (the component) and perhaps suffix and hook (its weight). */}}
{{- define "npuguard.fleetMetadata" -}}
metadata:
  name: {{ include "npuguard.name" .root }}-{{ .name }}{{ .suffix }}
  {{- if not .clusterWide }}
  namespace: {{ .namespace | default .root.Release.Namespace | quote }}
  {{- end }}
  labels:
    {{- include "npuguard.labels" .root | nindent 4 }}
    app.kubernetes.io/component: {{ .name }}
  {{- with .hook }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-weight: {{ quote . }}
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
  {{- end }}
{{- end }}

{{- define "npuguard.fleetSelector" -}}
{{ include "npuguard.podLabels" .root }}
app.kubernetes.io/component: {{ .name }}
{{- end }}

{{/*
The template of a pod that is not a node's. It takes a dict:

  root, name  the chart's context, and the component
  args        its command line; none for a pod that only joins
  account     its service account, after the prefix
  api         whether it reaches the API server
  joins       whether it gets a credential for the hub
  job         whether it runs once
  sized       its key in fleet.resources, if that is not its name
  port, probe where it serves, and the scheme of its /healthz
  ready       the path of its readiness, if that is another
  loopback    whether it serves only inside the pod, where kubelet cannot probe it
  env, mounts, volumes
*/}}
{{- define "npuguard.fleetPod" -}}
{{- $v := .root.Values }}
{{- $resources := get $v.fleet.resources (.sized | default .name) -}}
metadata:
  labels:
    {{- include "npuguard.fleetSelector" . | nindent 4 }}
    {{- with $v.podLabels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
  {{- with $v.podAnnotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  enableServiceLinks: false
  automountServiceAccountToken: {{ .api | default false }}
  {{- with .account }}
  serviceAccountName: {{ include "npuguard.name" $.root }}-{{ . }}
  {{- end }}
  {{- if .job }}
  restartPolicy: OnFailure
  {{- end }}
  securityContext: {runAsNonRoot: true, runAsUser: 65532, runAsGroup: 65532, fsGroup: 65532}
  nodeSelector: {{ toJson $v.fleet.nodeSelector }}
  tolerations: {{ toJson $v.fleet.tolerations }}
  imagePullSecrets: {{ toJson $v.imagePullSecrets }}
  affinity:
    nodeAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
        - weight: 100
          preference: {matchExpressions: [{key: workerselector, operator: NotIn, values: [dls-worker-node]}]}
    podAntiAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
        - weight: 50
          podAffinityTerm:
            topologyKey: kubernetes.io/hostname
            labelSelector:
              matchLabels: {{- include "npuguard.fleetSelector" . | nindent 16 }}
  {{- if .joins }}
  initContainers: {{- include "npuguard.join" (dict "root" .root "volume" "credential" "once" true) | nindent 4 }}
  {{- end }}
  containers:
    - name: {{ .name }}
      {{- include "npuguard.image" .root | nindent 6 }}
      {{- with .args }}
      args: {{- toYaml . | nindent 8 }}
      {{- else }}
      command: [sh, -c, 'trap exit TERM; sleep infinity & wait']
      {{- end }}
      env:
        - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        - {name: NPUGUARD_LOG_LEVEL, value: {{ $v.log.level }}}
        - {name: NPUGUARD_LOG_FORMAT, value: {{ $v.log.format }}}
        {{- if .joins }}
        - {name: NPUGUARD_HUB_URL, value: {{ (include "npuguard.fleet" .root | fromJson).url | quote }}}
        - {name: NPUGUARD_HUB_CREDENTIAL, value: /var/lib/npuguard/hub/credential}
        - {name: NPUGUARD_HUB_CA, value: /etc/npuguard-hub/ca/ca.crt}
        {{- end }}
        {{- range .env }}
        - {{ toJson . }}
        {{- end }}
      resources: {{ toJson ($resources | default $v.fleet.resources.others) }}
      {{- if .probe }}
      {{- $get := dict "port" .port "path" "/healthz" "scheme" .probe }}
      ports: [{name: {{ lower .probe }}, containerPort: {{ .port }}}]
      {{- if not .loopback }}
      livenessProbe: {{ toJson (merge (dict "httpGet" $get) $v.probes) }}
      readinessProbe: {{ toJson (merge (dict "httpGet" (merge (dict "path" (.ready | default "/healthz")) $get)) $v.probes) }}
      {{- end }}
      {{- end }}
      volumeMounts:
        - {name: tmp, mountPath: /tmp}
        {{- if .joins }}
        - {name: credential, mountPath: /var/lib/npuguard/hub, readOnly: true}
        - {name: hub-ca, mountPath: /etc/npuguard-hub/ca, readOnly: true}
        {{- end }}
        {{- range .mounts }}
        - {{ toJson . }}
        {{- end }}
    {{- if and .joins (not .job) }}
    {{- include "npuguard.join" (dict "root" .root "volume" "credential" "once" false) | nindent 4 }}
    {{- end }}
  volumes:
    - {name: tmp, emptyDir: {medium: Memory}}
    {{- if .joins }}
    - {name: credential, emptyDir: {medium: Memory}}
    {{- include "npuguard.joinVolumes" .root | nindent 4 }}
    {{- end }}
    {{- range .volumes }}
    - {{ toJson . }}
    {{- end }}
{{- end }}

{{/* It takes what npuguard.fleetPod does, and replicas. With service, a Service leads to its port. */}}
{{- define "npuguard.fleetDeployment" }}
---
apiVersion: apps/v1
kind: Deployment
{{ include "npuguard.fleetMetadata" . }}
spec:
  replicas: {{ .replicas }}
  selector:
    matchLabels: {{- include "npuguard.fleetSelector" . | nindent 6 }}
  template: {{- include "npuguard.fleetPod" . | nindent 4 }}
{{- if .service }}
---
apiVersion: v1
kind: Service
{{ include "npuguard.fleetMetadata" . }}
spec:
  selector: {{- include "npuguard.fleetSelector" . | nindent 4 }}
  ports: [{name: {{ lower .probe }}, port: {{ .port }}}]
{{- end }}
{{- end }}

{{/* A service account. It takes what npuguard.fleetMetadata does. */}}
{{- define "npuguard.fleetAccount" }}
---
apiVersion: v1
kind: ServiceAccount
{{ include "npuguard.fleetMetadata" . }}
automountServiceAccountToken: false
{{- end }}

{{/* A role and its binding. It takes what npuguard.fleetMetadata does, account and rules. */}}
{{- define "npuguard.fleetRights" }}
{{- $kind := .clusterWide | default false | ternary "ClusterRole" "Role" }}
{{- $prefix := include "npuguard.name" .root }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
{{ include "npuguard.fleetMetadata" . }}
rules: {{- toYaml .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
{{ include "npuguard.fleetMetadata" . }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $prefix }}-{{ .name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $prefix }}-{{ .account }}, namespace: {{ .root.Release.Namespace | quote }}}
{{- end }}
