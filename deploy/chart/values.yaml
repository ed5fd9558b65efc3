faultConfig:
  # The ConfigMap that holds faultCode.json and faultCustomization.json, in the release's namespace.
  # mindx-dl-fault-config will do as it is. Required, unless the simulator is on.
  # A3 nodes need the key SwitchFaultCode.json in it too.
  configMapName: ""
  # A ConfigMap whose key kg-config.json is the output of "npuguard explain --extract", so that fault codes
  # are shown with their words. Empty: that key of the ConfigMap above, if it has one.
  wordsConfigMapName: ""
  # Give each frequency rule what it lacks of a quiet time, probation and back-off, as "npuguard validate --starter"
  # does. The ConfigMap is not changed. A chip that a rule isolated and that has long been quiet is released at once.
  starter: false
  # Other ConfigMaps for some nodes, as for a canary; at most 8. A node takes the first whose selector it matches. Its
  # files replace those of configMapName that have the same names. See docs/reference/policy.md. Such as:
  #   - {name: canary, configMapName: faults-next, selector: {matchLabels: {npuguard.io/policy: canary}}}
  byLabel: []

# Decide and record, but write nothing to Kubernetes or kubelet, run no hook and reset nothing.
# This is safe beside another device plugin.
dryRun: false

# How pods ask for chips: "device-plugin" for a count in their limits, or "dra" for a ResourceClaim of the class
# npu.huawei.com. DRA needs Kubernetes 1.34, and a container runtime with CDI on. See docs/reference/dra.md.
allocation: device-plugin

# On A3, let the two chips of a card go to different containers, as -useSingleDieMode does.
singleDie: false

# Offer each kind of 310P card as a resource of its own, as -use310PMixedInsert does. Containers then get device nodes.
mixedInsert: false

# Ways to divide the chips; see docs/reference/units.md. Choose at most one, and none with mixedInsert or allocation=dra.
# Make the vNPU that Volcano chooses for each pod, as -presetVirtualDevice=false does. Needs volcano.enabled.
dynamicVnpu: false
# Offer each 310P or 310B chip to this many pods, as -shareDevCount does. With Volcano, only for softShareDir.
shareCount: 1
# Share chips by quota, as -softShareDevConfigDir does: the host's directory for their shared memory.
# Needs shareCount=100 and volcano.enabled, and on A3 singleDie.
softShareDir: ""

# How long a chip whose health cannot be read stays on offer to new pods. "0s": for ever.
blindLimit: 2m

resets:
  # Hot-reset idle faulty chips. While this is off they are only marked for repair.
  enabled: false
  # How long a chip must have been faulty, and its group idle.
  idleWait: 60s
  # How far to go to free a group for its reset. idle: keep new pods off it once all of it is free.
  # hold: keep them off each chip as it comes free. evict: hold, and then evict the pods that stay.
  drain: idle
  # After this long, a group that is still in use is offered again and left to a person.
  holdLimit: 6h
  # With evict, how long a group is held before its pods are evicted. It must be less than holdLimit.
  evictAfter: 10m
  # How long a group may take to boot. Empty: by product.
  bootTimeout: ""
  budget:
    perChip: 3
    perNode: 3 # 0: no cap
    window: 6h
  # While resets are on, both chips of an Atlas 300I Duo are Unhealthy if either is, as with -hotReset=0.
  duoFailsTogether: false
  # A file on the host to keep while the node asks for a reboot, for kured. Its folder is mounted in the resetter,
  # so give it one of its own, such as /run/npuguard/reboot-required. It must be under /run or /var/run,
  # which a reboot empties. Empty: none. See docs/reference/reboot.md.
  rebootSentinel: ""

hooks:
  # The plugins in running order, written as in hotResetPluginConfiguration.json. Empty: that key
  # of the fault configuration, and without it outbandReset and resetRecord.
  plugins: []
  # Executable plugins: the text of each by its name. One runs only if the plugins list it.
  scripts: {}
  # A volume that holds the executable plugins, in place of scripts, such as {hostPath: {path: /opt/hooks}}.
  volume: {}
  # The built-in plugin webhook. It posts only if the plugins list it. See docs/reference/notices.md.
  webhook:
    # A Secret in the release's namespace, whose key "url" says where to post.
    secretName: ""
    # The text of a template, such as examples/webhook/slack.json. Empty: CloudEvents. It goes with hooks.plugins.
    # Without those, it is the key webhookTemplate.json of the fault configuration.
    template: ""

fleet:
  # Join the nodes to a hub, for one status, pause, page and cmwriter. It needs Kubernetes 1.30. See docs/reference/chart.md.
  enabled: false
  # Who writes the ConfigMaps: one cmwriter for the "cluster", which stops while the hub is down, or one on each "node".
  cmwriter: cluster
  # How many of the cluster's cmwriters share the nodes, each with a standby. See docs/reference/figures.md#sizing-a-fleet.
  cmwriterShards: 1
  # The most nodes that reset at once; 0: any number. On a hub that you run, also give it to "npuguard hub init".
  resetLimit: 0
  # Past this many chips isolated by rules in 5 minutes, on 3 nodes or more, the rest wait for a person: a share of the
  # fleet's chips, a number, or "off". On a hub that you run, give it to "npuguard hub init" instead.
  isolationLimit: 10%
  # How long a pod's credential for the hub works. It is renewed after a third of that.
  credentialLife: 24h
  # Who is shut out of the hub, as ROLE/NAME, such as node/worker-3. What was issued to it stays revoked when it is taken off.
  revoked: []
  hub:
    # For a hub that you run, set these four. Empty: the chart runs one.
    url: "" # tls://HOST:4222, or several with commas between
    leafUrl: "" # the same, at port 7422
    keysSecret: "" # holds nodes.nk, clients.nk and ca.pem
    caSecret: "" # holds ca.crt
    # The chart's own hub: 1, 3 or 5 servers. Choose before you install.
    servers: 1
    # The most that the fleet's journal takes on each server. Empty: as it is, and at first 4.
    journalGiB: ""
    storage:
      # Of each server: half as much again as the journal, and 4Gi for the record of each 1,000 nodes. See docs/reference/fleet-record.md.
      # An upgrade cannot change it: grow the volumes' claims instead. Empty: an emptyDir, which is lost with the pod.
      size: 10Gi
      className: ""
  # Where the pods that are not a node's run. Root on their nodes can read the hub's keys, so choose trusted ones.
  nodeSelector: {}
  tolerations: []
  # Also takes cluster-cmwriter, web, issuer and operator, each in place of "others".
  resources:
    # For 10,000 nodes, give each of three hub servers 2 CPUs and 1.5Gi, and cluster-cmwriter 1 CPU and 1Gi.
    hub: {requests: {cpu: 100m, memory: 256Mi}}
    others: {requests: {cpu: 10m, memory: 64Mi}}

# Let each node's service accounts write only that node's ConfigMap, status, pods and Events.
# It is an admission policy, so before Kubernetes 1.30 it has no effect.
ownNodeOnly: true

# Who may use "kubectl npuguard", as RBAC subjects, such as [{kind: Group, name: on-call}].
access:
  # They may read the Nodes, and every ConfigMap of kube-system.
  viewers: []
  # They may also release, isolate, maintain, reset, pause and resume. It needs Kubernetes 1.30.
  operators: []

volcano:
  # Give each pod the chips that the Volcano scheduler chose, as -volcanoType=true does.
  enabled: false
  # With Volcano, also copy each job's reset.json and profilingSwitch to its node, for resumable training.
  # The allocator may then read every ConfigMap of the cluster.
  jobFiles: true

# Give containers the variables in the ConfigMap kube-system/steptime-dtpgroup, as -enableSlowNode does.
slowNode: false

# How a container gets its chips: "env" for Ascend Docker Runtime's variables, "devices" for
# device nodes, or "auto" for env where that runtime is the node's default.
chipAccess: auto

tracing:
  # The URL of an OTLP collector, such as http://collector.monitoring:4318 or http://$(HOST_IP):4318.
  endpoint: ""
  protocol: http/protobuf # or grpc

simulator:
  # Run on simulated chips, with no privileges, on the nodes that are not labelled as NPU nodes.
  enabled: false
  # See "npuguard sim serve --help".
  hardware: a2
  bootTime: 5s

image:
  repository: localhost/npuguard
  tag: "" # empty: the chart's appVersion
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Paths on the node.
hostPaths:
  state: /var/lib/npuguard
  driver: /usr/local/Ascend/driver
  devicePlugins: /var/lib/kubelet/device-plugins
  podResources: /var/lib/kubelet/pod-resources # plugins and plugins_registry are taken to be beside it
  # For A5; see docs/reference/topology.md. The folder of npu-nic-mapping.json, which need not exist. Empty: none.
  nicMap: /user/mindx-dl/npu
  # For A5: RAS_NET_ROOT_PATH, under which the topology file is copied for network diagnosis. Empty: no copy.
  rasNetRoot: ""
  jobFiles: /user # only its restore/reset and cluster-info/datatrace-config are mounted

# The nodes to run on. Empty: those labelled workerselector=dls-worker-node.
nodeSelector: {}
# Empty: keep off nodes labelled servertype=soc.
affinity: {}
# A node's chips need looking after whatever its taints are.
tolerations:
  - operator: Exists
priorityClassName: system-node-critical
# On how many nodes at once a service is replaced in an upgrade.
maxUnavailable: 10%

log:
  level: info # debug, info, warn or error
  format: text # or json

http:
  # Where each service's httpPort and the fleet's page listen: 127.0.0.1, or 0.0.0.0 to let other hosts
  # read /metrics and the pages, by IPv4 and IPv6. They take no commands.
  address: 127.0.0.1

podMonitor:
  # Have the Prometheus Operator scrape each node's metrics. It needs http.address 0.0.0.0, which opens the page too.
  enabled: false
  # The labels by which your Prometheus selects PodMonitors.
  labels: {}

probes:
  periodSeconds: 10
  timeoutSeconds: 5
  failureThreshold: 6

# These go to every pod. Each service takes them too, for itself alone.
podAnnotations: {}
podLabels: {}
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

# Each service also takes image.repository, image.tag, probes and extraArgs. A change here restarts that service alone.
# The ports are on the host's network, where MindCluster's components hold 11251 to 11257.
services:
  bus:
    port: 4232 # of NATS, always on loopback
    httpPort: 11272
    resources: {requests: {cpu: 20m, memory: 64Mi}, limits: {memory: 512Mi}}
  detector:
    httpPort: 11273
    resources: {requests: {cpu: 20m, memory: 64Mi}, limits: {memory: 512Mi}}
  upgrader:
    httpPort: 11274
    resources: {requests: {cpu: 10m, memory: 32Mi}, limits: {memory: 256Mi}}
  resetter:
    httpPort: 11275
    resources: {requests: {cpu: 10m, memory: 32Mi}, limits: {memory: 512Mi}}
  hookrunner:
    httpPort: 11276
    resources: {requests: {cpu: 10m, memory: 32Mi}, limits: {memory: 1Gi}} # executable plugins count towards it
  cmwriter:
    httpPort: 11277
    resources: {requests: {cpu: 10m, memory: 32Mi}, limits: {memory: 256Mi}}
  allocator:
    httpPort: 11278
    resources: {requests: {cpu: 10m, memory: 32Mi}, limits: {memory: 256Mi}}
