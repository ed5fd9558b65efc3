# The head of Krew's manifest. "make dist" sets the version and adds the platforms.
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: npuguard
spec:
  version: v0.0.0
  homepage: https://github.com/npuguard/npuguard
  shortDescription: Show and repair faulty Huawei Ascend NPUs
  description: |
    Lists the Ascend chips that npuguard has taken out of service, with the
    cause and the next step of each. Releases, isolates and resets chips,
    and pauses resets, under your own name and RBAC.
  caveats: |
    The cluster must run npuguard. To read you need the role npuguard-viewer,
    and to act npuguard-operator.
  platforms:
