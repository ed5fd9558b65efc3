# A kured that reboots an NPU node when npuguard asks for it, and for nothing else. See docs/reference/reboot.md.
# Install npuguard with resets.rebootSentinel=/run/npuguard/reboot-required.
apiVersion: v1
kind: ServiceAccount
metadata: {name: kured-npuguard, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: kured-npuguard}
rules: # to cordon and drain
  - {apiGroups: [""], resources: [nodes], verbs: [get, patch]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list, delete]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  - {apiGroups: [apps], resources: [daemonsets], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: kured-npuguard}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kured-npuguard}
subjects: [{kind: ServiceAccount, name: kured-npuguard, namespace: kube-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: kured-npuguard, namespace: kube-system}
rules: # its lock is an annotation of its own DaemonSet
  - {apiGroups: [apps], resources: [daemonsets], resourceNames: [kured-npuguard], verbs: [update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: kured-npuguard, namespace: kube-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: kured-npuguard}
subjects: [{kind: ServiceAccount, name: kured-npuguard, namespace: kube-system}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: kured-npuguard, namespace: kube-system}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: kured-npuguard}
  template:
    metadata:
      labels: {app.kubernetes.io/name: kured-npuguard}
    spec:
      serviceAccountName: kured-npuguard
      # The nodes that npuguard's chart picks by default, and never the control plane.
      nodeSelector: {workerselector: dls-worker-node}
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - {key: node-role.kubernetes.io/control-plane, operator: DoesNotExist}
                  - {key: node-role.kubernetes.io/master, operator: DoesNotExist}
      hostPID: true # it runs the reboot command in the host's namespace
      containers:
        - name: kured
          image: ghcr.io/kubereboot/kured:1.21.0
          command:
            - /usr/bin/kured
            - --ds-name=kured-npuguard
            - --ds-namespace=kube-system
            # npuguard's own folder, in which no package manager writes.
            - --reboot-sentinel=/sentinel/reboot-required
            - --period=5m
            # One node at a time, and half an hour between two. A node that stays down keeps the lock.
            - --concurrency=1
            - --lock-release-delay=30m
            # A drain that a disruption budget holds up is given up, and the node is not rebooted.
            - --drain-timeout=30m
            - --force-reboot=false
          env:
            - {name: KURED_NODE_ID, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
          securityContext: {privileged: true, readOnlyRootFilesystem: true}
          resources:
            requests: {cpu: 10m, memory: 32Mi}
            limits: {memory: 256Mi}
          volumeMounts:
            - {name: sentinel, mountPath: /sentinel, readOnly: true}
      volumes:
        - {name: sentinel, hostPath: {path: /run/npuguard, type: DirectoryOrCreate}}
