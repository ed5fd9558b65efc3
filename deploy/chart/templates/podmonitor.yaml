{{- if .Values.podMonitor.enabled }}
{{- if eq .Values.http.address "127.0.0.1" }}
  {{- fail "podMonitor.enabled needs http.address=0.0.0.0, or Prometheus cannot reach the pods" }}
{{- end }}
# The bus serves the metrics of all the services of its node, and web those of the fleet.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "npuguard.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge dict .Values.podMonitor.labels (include "npuguard.labels" . | fromYaml) | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "npuguard.podLabels" . | nindent 6 }}
    matchExpressions:
      - {key: app.kubernetes.io/component, operator: In, values: [bus, web]}
  podMetricsEndpoints:
    - port: http
{{- end }}
