apiVersion: v2
name: npuguard
description: A device plugin for Huawei Ascend NPUs that isolates, releases and resets faulty chips
type: application
version: 0.1.0
appVersion: 0.1.0
home: https://github.com/npuguard/npuguard
