apiVersion: v2
name: npuguard
description: A device plugin for Huawei Ascend NPUs that isolates, releases and resets faulty chips
type: application
version: 0.1.0
appVersion: 0.1.0
# kubelet serves pod-resources v1 from 1.20. The -0 admits vendors' versions, such as v1.28.3-eks-4f4795d.
kubeVersion: ">=1.20.0-0"
home: https://github.com/npuguard/npuguard
