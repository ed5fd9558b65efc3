# What leads the real driver binding to simulated chips, and every service to the test clock.
hostPaths:
  driver: /var/lib/bench/driver
  jobFiles: /var/lib/bench/user # the node's root is read-only
services:
  allocator:
    extraEnv:
      - {name: ASCEND_DOCKER_RUNTIME, value: "True"} # as that runtime sets it
extraEnv:
  - {name: NPUGUARD_SIM_SOCKET, value: /bench/sim.sock}
  - {name: NPUGUARD_TEST_CLOCK, value: /bench/clock}
extraVolumes:
  - {name: bench, hostPath: {path: /var/lib/bench}}
extraVolumeMounts:
  - {name: bench, mountPath: /bench}
probes:
  periodSeconds: 1
  failureThreshold: 60
