{{/*
One service's DaemonSet. It takes a dict:

  root     the chart's context
  name     the service
  args     its command line, without the flags that all services take
  folders  the folders of the state directory that it writes; "" is the whole
  volumes  its other volumes, each a dict of name, path, readOnly and source
  api      whether it gets a service account
  hostPID  whether it sees the host's processes
  driver   whether it calls the driver
  env      its own variables, which the commands that are run in its pod see too
  joins    whether a second container keeps its credential for the hub
  group    one of "npuguard.policyGroups", if it is for those nodes alone
*/}}
{{- define "npuguard.daemonSet" -}}
{{- $v := .root.Values }}
{{- $group := .group | default dict }}
{{- /* A DaemonSet's selector cannot change, so only another component keeps a group's pods out of it. */}}
{{- $component := print .name ($group.suffix | default "") }}
{{- $name := print (include "npuguard.name" .root) "-" $component }}
{{- $isService := hasKey $v.services .name }}
{{- $own := get $v.services .name | default dict }}
{{- $image := $own.image | default dict }}
{{- $state := include "npuguard.stateDir" .root }}
{{- $privileged := and .driver (not $v.simulator.enabled) }}
{{- $args := .args }}
{{- $folders := .folders }}
{{- $volumes := .volumes | default list }}

{{- if .driver }}
  {{- $folders = append $folders "driver" }}
  {{- $volumes = append $volumes (dict "name" "tmp" "path" "/tmp" "source" (dict "emptyDir" dict)) }}
  {{- if $v.simulator.enabled }}
    {{- $folders = append $folders "sim" }}
    {{- $args = append $args "--driver=sim" }}
  {{- else }}
    {{- $source := dict "hostPath" (dict "path" $v.hostPaths.driver "type" "Directory") }}
    {{- $volumes = append $volumes (dict "name" "ascend-driver" "path" "/usr/local/Ascend/driver" "readOnly" true "source" $source) }}
  {{- end }}
{{- end }}
{{- if and $isService (ne .name "bus") }}
  {{- /* The folder and not the file, which the bus may write later, or replace. */}}
  {{- $source := dict "hostPath" (dict "path" (print $state "/creds/" .name) "type" "DirectoryOrCreate") }}
  {{- $volumes = append $volumes (dict "name" "credential" "path" (print "/var/lib/npuguard/creds/" .name) "readOnly" true "source" $source) }}
{{- end }}
{{- range $folders }}
  {{- $source := dict "hostPath" (dict "path" (print $state "/" . | clean) "type" "DirectoryOrCreate") }}
  {{- $volumes = append $volumes (dict "name" (print "state-" (default "all" .)) "path" (print "/var/lib/npuguard/" . | clean) "source" $source) }}
{{- end }}
{{- if $isService }}
  {{- $args = concat $args (list (print "--http-listen=" $v.http.address ":" (int $own.httpPort)) (print "--log-level=" $v.log.level) (print "--log-format=" $v.log.format)) }}
{{- end -}}

apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ $name }}
  namespace: {{ .root.Release.Namespace | quote }}
  labels:
    {{- include "npuguard.labels" .root | nindent 4 }}
    app.kubernetes.io/component: {{ $component }}
spec:
  selector:
    matchLabels:
      {{- include "npuguard.podLabels" .root | nindent 6 }}
      app.kubernetes.io/component: {{ $component }}
  updateStrategy:
    # No surge: two copies of a service cannot share a node.
    rollingUpdate:
      maxUnavailable: {{ $v.maxUnavailable }}
  template:
    metadata:
      labels:
        {{- include "npuguard.podLabels" .root | nindent 8 }}
        app.kubernetes.io/component: {{ $component }}
        {{- with merge dict ($own.podLabels | default dict) $v.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- with merge dict ($own.podAnnotations | default dict) $v.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "npuguard.placement" (dict "root" .root "affinity" $group.affinity) | nindent 6 }}
      {{- if $isService }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      {{- if and .hostPID $privileged }}
      hostPID: true
      {{- end }}
      # A Service whose name begins with npuguard would set NPUGUARD_* variables, which are flags.
      enableServiceLinks: false
      {{- if .api }}
      serviceAccountName: {{ $name }}
      {{- else }}
      automountServiceAccountToken: false
      {{- end }}
      {{- if .joins }}
      serviceAccountName: {{ $name }}
      {{- end }}
      {{- with $v.imagePullSecrets }}
      imagePullSecrets: {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: {{ .name }}
          image: {{ print ($image.repository | default $v.image.repository) ":" ($image.tag | default $v.image.tag | default .root.Chart.AppVersion) | quote }}
          imagePullPolicy: {{ $v.image.pullPolicy }}
          args: {{- concat $args ($own.extraArgs | default list) | toYaml | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: HOST_IP, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}
            {{- if $isService }}
            # For "npuguard doctor", which then checks only what this pod needs.
            - {name: NPUGUARD_SERVICE, value: {{ .name }}}
            {{- end }}
            {{- if and $v.blindLimit (has .name (list "allocator" "cmwriter")) }}
            - {name: NPUGUARD_BLIND_LIMIT, value: {{ quote $v.blindLimit }}}
            {{- end }}
            {{- range $key, $value := .env }}
            - {name: {{ $key }}, value: {{ quote $value }}}
            {{- end }}
            {{- if and $v.tracing.endpoint $isService (ne .name "bus") }}
            - {name: OTEL_EXPORTER_OTLP_ENDPOINT, value: {{ quote $v.tracing.endpoint }}}
            - {name: OTEL_EXPORTER_OTLP_PROTOCOL, value: {{ quote $v.tracing.protocol }}}
            {{- end }}
            {{- with concat $v.extraEnv ($own.extraEnv | default list) }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          securityContext:
            # Root owns the state directory and kubelet's sockets.
            runAsUser: 0
            readOnlyRootFilesystem: true
            {{- if $privileged }}
            privileged: true
            {{- else }}
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
            {{- end }}
          {{- with $own.resources }}
          resources: {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- if $isService }}
          {{- $port := int $own.httpPort }}
          {{- $probes := merge dict ($own.probes | default dict) $v.probes }}
          ports:
            - {name: http, containerPort: {{ $port }}}
          startupProbe:
            httpGet: {host: 127.0.0.1, port: {{ $port }}, path: /healthz}
            periodSeconds: 1
            timeoutSeconds: {{ $probes.timeoutSeconds }}
            failureThreshold: 300
          livenessProbe:
            httpGet: {host: 127.0.0.1, port: {{ $port }}, path: /healthz}
            {{- toYaml $probes | nindent 12 }}
          readinessProbe:
            httpGet: {host: 127.0.0.1, port: {{ $port }}, path: /readyz}
            {{- toYaml $probes | nindent 12 }}
          {{- end }}
          volumeMounts:
            {{- if .joins }}
            - {name: hub-ca, mountPath: /etc/npuguard-hub/ca, readOnly: true}
            {{- end }}
            {{- range $volumes }}
            - {name: {{ .name }}, mountPath: {{ quote .path }}{{ if .readOnly }}, readOnly: true{{ end }}}
            {{- end }}
            {{- with concat $v.extraVolumeMounts ($own.extraVolumeMounts | default list) }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
        {{- if .joins }}
        {{- /* No init container: a node must look after its chips while the issuer is away. */}}
        {{- include "npuguard.join" (dict "root" .root "volume" "state-hub" "once" false) | nindent 8 }}
        {{- end }}
      volumes:
        {{- if .joins }}
        - {name: state-hub, hostPath: {path: {{ print $state "/hub" | quote }}, type: DirectoryOrCreate}}
        {{- include "npuguard.joinVolumes" .root | nindent 8 }}
        {{- end }}
        {{- range $volumes }}
        - name: {{ .name }}
          {{- toYaml .source | nindent 10 }}
        {{- end }}
        {{- with concat $v.extraVolumes ($own.extraVolumes | default list) }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- end }}

{{/* All services must land on the same nodes, so none has a placement of its own. "affinity" is a policy group's share of them. */}}
{{- define "npuguard.placement" -}}
{{- $v := .root.Values -}}
nodeSelector:
  {{- if $v.nodeSelector }}
  {{- toYaml $v.nodeSelector | nindent 2 }}
  {{- else if $v.simulator.enabled }}
  kubernetes.io/os: linux
  {{- else }}
  workerselector: dls-worker-node
  {{- end }}
affinity:
  {{- with .affinity | default $v.affinity }}
  {{- toYaml . | nindent 2 }}
  {{- else }}
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms:
        - matchExpressions:
            - {key: servertype, operator: NotIn, values: [soc]}
            {{- if $v.simulator.enabled }}
            # There, simulated health would overwrite that of the real chips.
            - {key: workerselector, operator: NotIn, values: [dls-worker-node]}
            {{- end }}
  {{- end }}
{{- with $v.tolerations }}
tolerations: {{- toYaml . | nindent 2 }}
{{- end }}
{{- with $v.priorityClassName }}
priorityClassName: {{ quote . }}
{{- end }}
{{- end }}
