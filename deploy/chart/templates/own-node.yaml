{{- /*
RBAC cannot say "this node only". Without this policy, one node's token could release another's chips, or change the
image of another's pod. It asks whose an object is, and never what it holds. Each resource that rbac.yaml lets be written is here.
*/}}
{{- if include "npuguard.ownNodeOnly" . }}
{{- $name := include "npuguard.name" . }}
{{- $account := printf "system:serviceaccount:%s:%s-" .Release.Namespace $name }}
{{- $metadata := include "npuguard.fleetMetadata" (dict "root" . "name" "own-node" "clusterWide" true) }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ $metadata }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE, DELETE], resources: [configmaps, events, nodes/status, pods]}
  matchConditions:
    - name: npuguard
      expression: request.userInfo.username in ["{{ $account }}cmwriter", "{{ $account }}allocator"]
  variables:
    - name: node
      expression: request.userInfo.?extra[?"authentication.kubernetes.io/node-name"][?0].orValue("")
    # The cluster's cmwriter writes for all nodes. Its account then has no pod on an NPU node.
    - name: anyNode
      expression: {{ if (include "npuguard.fleet" . | fromJson).clusterWriter }}request.userInfo.username == "{{ $account }}cmwriter"{{ else }}"false"{{ end }}
    - name: resource
      expression: request.resource.resource
  validations:
    - expression: variables.anyNode || variables.node != ""
      reason: Forbidden
      message: npuguard's accounts write only with a pod's token, which names its own node
    - expression: >-
        variables.resource != "configmaps" ||
        (variables.anyNode ? request.name.startsWith("mindx-dl-deviceinfo-") : request.name == "mindx-dl-deviceinfo-" + variables.node)
      reason: Forbidden
      message: npuguard may write only the ConfigMap of its own node
    - expression: variables.resource != "nodes" || variables.anyNode || request.name == variables.node
      reason: Forbidden
      message: npuguard may change only the status of its own node
    - expression: variables.resource != "pods" || dyn(oldObject).spec.?nodeName.orValue("") == variables.node
      reason: Forbidden
      message: npuguard may change only the pods of its own node
    - expression: >-
        variables.resource != "events" || variables.anyNode ||
        (dyn(object).?source.?host.orValue("") == variables.node &&
        (dyn(object).involvedObject.?kind.orValue("") != "Node" || dyn(object).involvedObject.?name.orValue("") == variables.node))
      reason: Forbidden
      message: npuguard may send only the Events of its own node
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ $metadata }}
spec:
  policyName: {{ $name }}-own-node
  validationActions: [Deny]
{{- end }}
