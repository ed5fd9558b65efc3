{{- /*
RBAC cannot say "this node only". Without this policy, one node's token could release another's chips, or change the
image of another's pod. Each resource that rbac.yaml, eviction.yaml or dra.yaml lets be written is here.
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
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE, DELETE], resources: [configmaps, events, nodes/status, pods, pods/eviction]}
      - {apiGroups: [resource.k8s.io], apiVersions: ["*"], operations: [CREATE, UPDATE, DELETE], resources: [resourceslices]}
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
      expression: 'request.kind.kind == "Eviction" ? "evictions" : request.resource.resource'
    # The last two need an update. A variable is evaluated only where it is used.
    - name: labels
      expression: dyn(object).metadata.?labels.orValue({})
    - name: oldLabels
      expression: dyn(oldObject).metadata.?labels.orValue({})
    - name: changedLabels
      expression: >-
        variables.labels.filter(key, !(key in variables.oldLabels) || variables.oldLabels[key] != variables.labels[key]) +
        variables.oldLabels.filter(key, !(key in variables.labels))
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
    # The pool too: a slice with a later generation of another node's pool would hide that node's chips.
    - expression: >-
        variables.resource != "resourceslices" ||
        [dyn(object), dyn(oldObject)].all(slice, slice == null ||
        (slice.spec.?nodeName.orValue("") == variables.node && slice.spec.pool.name == variables.node && slice.spec.driver == "npu.huawei.com"))
      reason: Forbidden
      message: npuguard may write only the slices of its own node, pool and driver
    # eviction.yaml judges those that have the label.
    - expression: variables.resource != "evictions" || "npuguard.io/own-node" in variables.labels
      reason: Forbidden
      message: npuguard may evict only with the label that holds it to its own node
    - expression: >-
        variables.resource != "events" || variables.anyNode ||
        (dyn(object).?source.?host.orValue("") == variables.node &&
        (dyn(object).involvedObject.?kind.orValue("") != "Node" || dyn(object).involvedObject.?name.orValue("") == variables.node))
      reason: Forbidden
      message: npuguard may send only the Events of its own node
    # An Event does not say on which node its pod runs, so this is as narrow as it gets.
    - expression: >-
        variables.resource != "events" || request.namespace == "kube-system" ||
        (dyn(object).involvedObject.?kind.orValue("") == "Pod" && dyn(object).involvedObject.?namespace.orValue("") == request.namespace &&
        dyn(object).?reason.orValue("") in ["NPUFault", "NPUResetWaiting"])
      reason: Forbidden
      message: outside kube-system npuguard may only tell a pod about the chips of its own node
    # NodeRestriction denies the next three to a kubelet, and clusters rely on that. A Node's reserved labels attract pods.
    - expression: >-
        variables.resource != "nodes" ||
        variables.changedLabels.all(key, !key.matches(r"^([^/]*\.)?(kubernetes|k8s)\.io/") || key.startsWith("node.kubernetes.io/"))
      reason: Forbidden
      message: npuguard may change no label that Kubernetes reserves, even on its own node
    # A Node whose owner does not exist is deleted, and its kubelet can then make it again without its taints.
    - expression: >-
        variables.resource != "nodes" ||
        dyn(object).metadata.?ownerReferences.orValue([]) == dyn(oldObject).metadata.?ownerReferences.orValue([])
      reason: Forbidden
      message: npuguard may not change the owners of its own node
    # A pod's labels attract a Service's traffic.
    - expression: variables.resource != "pods" || size(variables.changedLabels) == 0
      reason: Forbidden
      message: npuguard may change no pod's labels, even on its own node
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ $metadata }}
spec:
  policyName: {{ $name }}-own-node
  validationActions: [Deny]
{{- end }}
