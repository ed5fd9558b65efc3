{{/*
The groups of nodes that share a fault configuration, as JSON under "groups". Each has a suffix for its DaemonSets, its
configMaps, and, if there are several, an affinity. A node is in the first group whose selector it matches, or else in
the last, so no two affinities admit the same node.
*/}}
{{- define "npuguard.policyGroups" -}}
{{- $groups := list }}
{{- $rest := dict "suffix" "" "configMaps" (list (include "npuguard.faultConfig" .)) }}
{{- if .Values.faultConfig.byLabel }}
  {{- $affinity := (include "npuguard.placement" (dict "root" .) | fromYaml).affinity }}
  {{- $required := "requiredDuringSchedulingIgnoredDuringExecution" }}
  {{- /* The nodes that are not yet in a group: those that match any of these terms. An empty term matches no node. */}}
  {{- $left := (get ($affinity.nodeAffinity | default dict) $required | default dict).nodeSelectorTerms | default list }}
  {{- $left = ternary (list dict) (without $left dict) (empty $left) }}
  {{- $opposite := dict "In" "NotIn" "NotIn" "In" "Exists" "DoesNotExist" "DoesNotExist" "Exists" }}
  {{- $names := dict }}
  {{- range .Values.faultConfig.byLabel }}
    {{- if hasKey $names .name }}
      {{- fail (print "faultConfig.byLabel has the name " .name " twice") }}
    {{- end }}
    {{- $_ := set $names .name true }}
    {{- $demands := .selector.matchExpressions | default list }}
    {{- range $key, $value := .selector.matchLabels }}
      {{- $demands = append $demands (dict "key" $key "operator" "In" "values" (list $value)) }}
    {{- end }}
    {{- if not $demands }}
      {{- fail (print "the selector of " .name " in faultConfig.byLabel is empty: for all nodes, set faultConfig.configMapName") }}
    {{- end }}
    {{- $taken := list }}
    {{- $passed := list }}
    {{- range $term := $left }}
      {{- $had := $term.matchExpressions | default list }}
      {{- $taken = append $taken (set (deepCopy $term) "matchExpressions" (concat $had $demands)) }}
      {{- range $demands }}
        {{- $fails := set (deepCopy .) "operator" (get $opposite .operator) }}
        {{- $passed = append $passed (set (deepCopy $term) "matchExpressions" (append $had $fails)) }}
      {{- end }}
    {{- end }}
    {{- if gt (len $passed) 128 }}
      {{- fail "the selectors of faultConfig.byLabel need more than 128 terms of node affinity: select by fewer labels" }}
    {{- end }}
    {{- $left = $passed }}
    {{- /* Over the main one and not in its place, since a node without the plugin file would run the default plugins. */}}
    {{- $groups = append $groups (dict "suffix" (print "-" .name) "configMaps" (append $rest.configMaps .configMapName) "terms" $taken) }}
  {{- end }}
  {{- $_ := set $rest "terms" $left }}
  {{- range append $groups $rest }}
    {{- $nodes := set (deepCopy ($affinity.nodeAffinity | default dict)) $required (dict "nodeSelectorTerms" .terms) }}
    {{- $_ := set . "affinity" (set (deepCopy $affinity) "nodeAffinity" $nodes) }}
  {{- end }}
{{- end }}
{{- dict "groups" (append $groups $rest) | toJson }}
{{- end }}

{{/*
A DaemonSet for each group. It takes what "npuguard.daemonSet" takes, and mounts the group's configuration, with "words"
beside it if that names a ConfigMap. Of two files with one name, kubelet mounts the later source's.

A node that changes its group never runs two copies. They have the same port on the host, so the scheduler holds the new
pod back until the old one is gone. They have the same folder too, and so the same lock and state.
*/}}
{{- define "npuguard.daemonSetsByPolicy" -}}
{{- range $i, $group := (include "npuguard.policyGroups" .root | fromJson).groups }}
  {{- $sources := list }}
  {{- range $group.configMaps }}
    {{- /* Optional, so that with the ConfigMap deleted it still starts, on the last good policy. */}}
    {{- $sources = append $sources (dict "configMap" (dict "name" . "optional" true)) }}
  {{- end }}
  {{- with $.words }}
    {{- $file := dict "key" "kg-config.json" "path" "kg-config.json" }}
    {{- $sources = append $sources (dict "configMap" (dict "name" . "optional" true "items" (list $file))) }}
  {{- end }}
  {{- $source := ternary (first $sources) (dict "projected" (dict "sources" $sources)) (eq (len $sources) 1) }}
  {{- $volumes := prepend ($.volumes | default list) (dict "name" "config" "path" "/etc/npuguard" "readOnly" true "source" $source) }}
  {{- if $i }}{{ print "\n---\n" }}{{ end }}
  {{- include "npuguard.daemonSet" (set (set (omit $ "volumes") "volumes" $volumes) "group" $group) }}
{{- end }}
{{- end }}
