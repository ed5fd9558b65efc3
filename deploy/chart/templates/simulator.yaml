{{- if .Values.simulator.enabled }}
{{- $args := list "sim" "serve" (print "--hardware=" .Values.simulator.hardware) (print "--boot-time=" .Values.simulator.bootTime) }}
{{- include "npuguard.daemonSet" (dict "root" . "name" "simulator" "args" $args "folders" (list "sim")) }}
{{- if not .Values.faultConfig.configMapName }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "npuguard.faultConfig" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "npuguard.labels" . | nindent 4 }}
data:
  faultCode.json: |
    {"NotHandleFaultCodes": ["81078603"], "RestartNPUCodes": ["80E18005", "8C03A000"], "SeparateNPUCodes": ["80E3A201"]}
  SwitchFaultCode.json: |
    {"NotHandleFaultCodes": ["[0x08520003,na,L2,na]"], "SeparateFaultCodes": ["[0x08520003,na,npu,na]", "[0x00f103b0,155907,na,na]"]}
  faultCustomization.json: |
    {"FaultFrequency": [
      {"EventId": ["80E18005"], "TimeWindow": 600, "Times": 3, "FaultHandling": "ManuallySeparateNPU", "ReleaseTimeWindow": 60}
    ]}
{{- end }}
{{- end }}
