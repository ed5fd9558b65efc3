{{/*
The variables that say how chips are divided and offered, as JSON. The detector and the allocator need the same, and the
doctor in their pods sees them too. An upgrade with --reuse-values may lack any of the values.
*/}}
{{- define "npuguard.offerEnv" }}
{{- $v := .Values }}
{{- $shares := int ($v.shareCount | default 1) }}
{{- $ways := list }}
{{- if $v.dynamicVnpu }}
  {{- $ways = append $ways (dict "name" "dynamicVnpu" "volcano" true "env" (dict "NPUGUARD_DYNAMIC_VNPU" "true")) }}
{{- end }}
{{- if $v.softShareDir }}
  {{- $env := dict "NPUGUARD_SOFT_SHARE_DIR" (clean $v.softShareDir) "NPUGUARD_SHARE_COUNT" "100" }}
  {{- $ways = append $ways (dict "name" "softShareDir" "volcano" true "env" $env) }}
{{- else if gt $shares 1 }}
  {{- $ways = append $ways (dict "name" "shareCount" "volcano" false "env" (dict "NPUGUARD_SHARE_COUNT" (toString $shares))) }}
{{- end }}
{{- if $v.mixedInsert }}
  {{- $ways = append $ways (dict "name" "mixedInsert" "volcano" false "env" (dict "NPUGUARD_MIXED_INSERT" "true")) }}
{{- end }}
{{- if include "npuguard.dra" . }}
  {{- $ways = append $ways (dict "name" "allocation=dra" "volcano" false "env" (dict "NPUGUARD_ALLOCATION" "dra")) }}
{{- end }}
{{- $way := first $ways | default (dict "volcano" $v.volcano.enabled "env" dict) }}
{{- if gt (len $ways) 1 }}
  {{- fail (print (last $ways).name " cannot go with " $way.name ": a node offers its chips in one way") }}
{{- else if and $v.softShareDir (ne $shares 100) }}
  {{- fail "softShareDir needs shareCount=100: each share is one percent of a chip" }}
{{- else if and $way.volcano (not $v.volcano.enabled) }}
  {{- fail (print $way.name " needs volcano.enabled: Volcano chooses each pod's chip") }}
{{- else if and $v.volcano.enabled (not $way.volcano) }}
  {{- fail (print $way.name " cannot go with volcano.enabled: Volcano's plugin cannot choose chips that are offered so") }}
{{- end }}
{{- toJson $way.env }}
{{- end }}
