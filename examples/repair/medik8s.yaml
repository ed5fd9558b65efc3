# Has medik8s reboot an NPU node when npuguard asks for it, and for nothing else. See docs/reference/reboot.md.
# It needs the Node Health Check and Self Node Remediation operators. The reboot ends every pod on the node at once.
apiVersion: self-node-remediation.medik8s.io/v1alpha1
kind: SelfNodeRemediationTemplate
metadata: {name: npuguard-reboot, namespace: kube-system}
spec:
  template:
    spec: {remediationStrategy: Automatic}
---
apiVersion: remediation.medik8s.io/v1alpha1
kind: NodeHealthCheck
metadata: {name: npuguard-reboot}
spec:
  # The nodes that npuguard's chart picks by default, and never the control plane.
  selector:
    matchExpressions:
      - {key: workerselector, operator: In, values: [dls-worker-node]}
      - {key: node-role.kubernetes.io/control-plane, operator: DoesNotExist}
      - {key: node-role.kubernetes.io/master, operator: DoesNotExist}
  # This replaces the default list, by which a node that is not Ready is rebooted too.
  unhealthyConditions:
    - {type: NPUNeedsReboot, status: "True", duration: 10m}
  # One node at a time. While two ask, no reboot begins: that is more likely a common cause, and is left to a person.
  maxUnhealthy: 1
  remediationTemplate:
    apiVersion: self-node-remediation.medik8s.io/v1alpha1
    kind: SelfNodeRemediationTemplate
    name: npuguard-reboot
    namespace: kube-system
