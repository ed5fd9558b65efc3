{{- /*
The roles of people who use "kubectl npuguard". RBAC matches whole names only, so the right to patch one node's
ConfigMap is the right to patch all of kube-system's. The operator role therefore exists only with the policy that narrows it.
*/}}
{{- $name := include "npuguard.name" . }}
{{- $access := .Values.access | default dict }}
{{- $roles := list (dict "name" "viewer" "verbs" (list "get" "list" "watch") "subjects" $access.viewers) }}
{{- $orders := and (include "npuguard.knowsNodes" .) (not .Values.dryRun) }}
{{- if $orders }}
  {{- /* No request has the verb "order". By it the policy knows a holder of the role. */}}
  {{- $roles = append $roles (dict "name" "operator" "verbs" (list "get" "list" "watch" "patch" "order") "subjects" $access.operators) }}
{{- else if and $access.operators (not .Values.dryRun) }}
  {{- fail "access.operators needs Kubernetes 1.30, whose admission policies keep an operator to commands" }}
{{- end }}
{{- range $role := $roles }}
{{- range $kind, $rule := dict "Role" (dict "resources" (list "configmaps") "verbs" .verbs) "ClusterRole" (dict "resources" (list "nodes") "verbs" (list "get" "list")) }}
{{- $metadata := include "npuguard.fleetMetadata" (dict "root" $ "name" $role.name "namespace" "kube-system" "clusterWide" (eq $kind "ClusterRole")) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
{{ $metadata }}
rules:
  - {apiGroups: [""], resources: {{ toJson $rule.resources }}, verbs: {{ toJson $rule.verbs }}}
{{- with $role.subjects }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
{{ $metadata }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }}-{{ $role.name }}}
subjects: {{ toJson . }}
{{- end }}
{{- end }}
{{- end }}

{{- if $orders }}
{{- $metadata := include "npuguard.fleetMetadata" (dict "root" . "name" "orders" "clusterWide" true) }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ $metadata }}
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: kube-system}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [configmaps]}
  matchConditions:
    # Whoever may update the object has that from another role, and loses nothing by holding ours too.
    - name: operator
      expression: >-
        !authorizer.requestResource.check("update").allowed() &&
        [authorizer.requestResource.check("order")].all(holds, holds.allowed() || holds.errored())
  variables:
    - name: data
      expression: object.?data.orValue({})
    - name: oldData
      expression: oldObject.?data.orValue({})
    - name: set
      expression: variables.data.filter(key, !(key in variables.oldData) || variables.oldData[key] != variables.data[key])
    - name: replaced
      expression: variables.oldData.filter(key, !(key in variables.data) || variables.oldData[key] != variables.data[key])
    - name: signature
      expression: request.userInfo.username + "\n"
  validations:
    - expression: request.name.startsWith("mindx-dl-deviceinfo-")
      reason: Forbidden
      message: npuguard's operator role may change only the nodes' mindx-dl-deviceinfo ConfigMaps
    - expression: >-
        (variables.set + variables.replaced).all(key, key.startsWith("order.")) &&
        object.?binaryData.orValue({}) == oldObject.?binaryData.orValue({}) &&
        object.?immutable.orValue(false) == oldObject.?immutable.orValue(false) &&
        object.metadata.?generateName.orValue("") == oldObject.metadata.?generateName.orValue("") &&
        object.metadata.?labels.orValue({}) == oldObject.metadata.?labels.orValue({}) &&
        object.metadata.?annotations.orValue({}) == oldObject.metadata.?annotations.orValue({}) &&
        object.metadata.?finalizers.orValue([]) == oldObject.metadata.?finalizers.orValue([]) &&
        dyn(object).metadata.?ownerReferences.orValue([]) == dyn(oldObject).metadata.?ownerReferences.orValue([])
      reason: Forbidden
      message: npuguard's operator role may change nothing but orders
    - expression: >-
        variables.set.all(key, variables.data[key].startsWith(variables.signature)) &&
        variables.replaced.all(key, variables.oldData[key].startsWith(variables.signature))
      reason: Forbidden
      message: npuguard's operator role may give, change and withdraw orders only under the user's own name
    # So orders cannot take the room that the chips' health needs.
    - expression: >-
        variables.set.all(key, size(bytes(variables.data[key])) <= 4096) &&
        (variables.set.all(key, key in variables.oldData) || size(variables.data.filter(key, key.startsWith("order."))) <= 64)
      reason: Forbidden
      message: npuguard's operator role may leave at most 64 orders of 4096 bytes in a ConfigMap
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ $metadata }}
spec:
  policyName: {{ $name }}-orders
  validationActions: [Deny]
{{- end }}
