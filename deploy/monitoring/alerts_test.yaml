# promtool test rules alerts_test.yaml
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a target that was npuguard stops answering; other targets are not ours
    interval: 1m
    input_series:
      - {series: 'npuguard_build_info{node="a", job="j", instance="a:1"}', values: '1x4 stale'}
      - {series: 'up{job="j", instance="a:1"}', values: '1x4 0x30'}
      - {series: 'up{job="j", instance="other:1"}', values: '0x35'}
    alert_rule_test:
      - {eval_time: 8m, alertname: NpuguardUnreachable}
      - eval_time: 30m
        alertname: NpuguardUnreachable
        exp_alerts:
          - exp_labels: {node: a, severity: critical}
            exp_annotations:
              summary: npuguard on a cannot be scraped
              runbook: docs/guides/runbook.md#npuguardunreachable

  - name: a dead service and one that keeps crashing fire; one restart does not
    interval: 1m
    input_series:
      - {series: 'npuguard_service_up{node="a", component="detector"}', values: '1x4 0x15'}
      - {series: 'npuguard_service_up{node="a", component="upgrader"}', values: '1x4 0 0 0 1 0 0 0 1 0 0 0 1 0 0 0 1'}
      - {series: 'npuguard_service_up{node="a", component="resetter"}', values: '1x8 0 1x10'}
    alert_rule_test:
      - {eval_time: 8m, alertname: NpuguardServiceDown}
      - eval_time: 15m
        alertname: NpuguardServiceDown
        exp_alerts:
          - exp_labels: {node: a, component: detector, severity: critical}
            exp_annotations:
              summary: The detector on a is down
              runbook: docs/guides/runbook.md#npuguardservicedown
          - exp_labels: {node: a, component: upgrader, severity: critical}
            exp_annotations:
              summary: The upgrader on a is down
              runbook: docs/guides/runbook.md#npuguardservicedown

  - name: a service that is down is not also called unready
    interval: 1m
    input_series:
      - {series: 'npuguard_service_up{node="a", component="cmwriter"}', values: '1x20'}
      - {series: 'npuguard_service_ready{node="a", component="cmwriter"}', values: '0x20'}
      - {series: 'npuguard_service_up{node="a", component="detector"}', values: '0x20'}
      - {series: 'npuguard_service_ready{node="a", component="detector"}', values: '0x20'}
    alert_rule_test:
      - {eval_time: 14m, alertname: NpuguardServiceNotReady}
      - eval_time: 16m
        alertname: NpuguardServiceNotReady
        exp_alerts:
          - exp_labels: {node: a, component: cmwriter, severity: warning}
            exp_annotations:
              summary: The cmwriter on a is waiting for something
              runbook: docs/guides/runbook.md#npuguardservicenotready

  - name: a full disk warns, and one that takes no write pages in its place
    interval: 1m
    input_series:
      - {series: 'npuguard_disk_full{node="a"}', values: '1x15'}
      - {series: 'npuguard_disk_writable{node="a"}', values: '1x7 0x7'}
    alert_rule_test:
      - {eval_time: 4m, alertname: NpuguardDiskFull}
      - eval_time: 6m
        alertname: NpuguardDiskFull
        exp_alerts:
          - exp_labels: {node: a, severity: warning}
            exp_annotations:
              summary: The state directory's disk on a is full, and npuguard is using up its reserve
              runbook: docs/guides/runbook.md#npuguarddiskfull
      - {eval_time: 6m, alertname: NpuguardDiskUnwritable}
      - {eval_time: 10m, alertname: NpuguardDiskFull}
      - eval_time: 10m
        alertname: NpuguardDiskUnwritable
        exp_alerts:
          - exp_labels: {node: a, severity: critical}
            exp_annotations:
              summary: npuguard on a cannot write to its disk, so no new pod gets a chip
              runbook: docs/guides/runbook.md#npuguarddiskunwritable

  - name: chips without a fresh verdict fire once, with the cause
    interval: 1m
    input_series:
      - {series: 'npuguard_chip_withheld{node="a", chip="Ascend910-0", cause="detector"}', values: '1x5'}
      - {series: 'npuguard_chip_withheld{node="a", chip="Ascend910-1", cause="detector"}', values: '1x5'}
      - {series: 'npuguard_chip_withheld{node="b", chip="Ascend910-0", cause="configmap"}', values: '1x5'}
    alert_rule_test:
      - {eval_time: 0m, alertname: NpuguardChipsWithheld}
      - eval_time: 2m
        alertname: NpuguardChipsWithheld
        exp_alerts:
          - exp_labels: {node: a, cause: detector, severity: warning}
            exp_annotations:
              summary: No new pod gets 2 chips of a, because of the detector
              runbook: docs/guides/runbook.md#npuguardchipswithheld
          - exp_labels: {node: b, cause: configmap, severity: warning}
            exp_annotations:
              summary: No new pod gets 1 chips of b, because of the configmap
              runbook: docs/guides/runbook.md#npuguardchipswithheld

  - name: a refused file fires until it is mended
    interval: 1m
    input_series:
      - {series: 'npuguard_config_last_load_successful{node="a", file="faultCustomization.json"}', values: '0x9 1x5'}
      - {series: 'npuguard_config_last_load_successful{node="a", file="faultCode.json"}', values: '1x15'}
    alert_rule_test:
      - {eval_time: 4m, alertname: NpuguardConfigRefused}
      - eval_time: 6m
        alertname: NpuguardConfigRefused
        exp_alerts:
          - exp_labels: {node: a, file: faultCustomization.json, severity: warning}
            exp_annotations:
              summary: faultCustomization.json on a has an error
              runbook: docs/guides/runbook.md#npuguardconfigrefused
      - {eval_time: 11m, alertname: NpuguardConfigRefused}

  - name: jobs that stay without their files fire; a brief outage does not
    interval: 1m
    input_series:
      - {series: 'npuguard_jobs_served{node="a"}', values: '0x9'}
      - {series: 'npuguard_jobs_served{node="b"}', values: '0x3 1x6'}
    alert_rule_test:
      - eval_time: 6m
        alertname: NpuguardJobsNotServed
        exp_alerts:
          - exp_labels: {node: a, severity: warning}
            exp_annotations:
              summary: Jobs on a may lack their files or variables
              runbook: docs/guides/runbook.md#npuguardjobsnotserved

  - name: a slice that stays stale fires; a brief outage does not
    interval: 1m
    input_series:
      - {series: 'npuguard_resource_slice_stale{node="a"}', values: '1x9'}
      - {series: 'npuguard_resource_slice_stale{node="b"}', values: '1x3 stale'}
    alert_rule_test:
      - eval_time: 6m
        alertname: NpuguardResourceSliceStale
        exp_alerts:
          - exp_labels: {node: a, severity: critical}
            exp_annotations:
              summary: The ResourceSlice of a cannot be written
              runbook: docs/guides/runbook.md#npuguardresourceslicestale

  - name: vNPUs that stay gone fire, unless the chip is being worked on
    interval: 1m
    input_series:
      - {series: 'npuguard_chip_vnpus_gone{node="a",chip="c0"}', values: '2x9'}
      - {series: 'npuguard_chip_vnpus_gone{node="a",chip="c1"}', values: '2x3 stale'}
      - {series: 'npuguard_chip_vnpus_gone{node="a",chip="c2"}', values: '2x9'}
      - {series: 'npuguard_chip_in_maintenance{node="a",chip="c2"}', values: '1x9'}
    alert_rule_test:
      - eval_time: 6m
        alertname: NpuguardVNPUsGone
        exp_alerts:
          - exp_labels: {node: a, chip: c0, severity: warning}
            exp_annotations:
              summary: A reset took 2 of the vNPUs of c0 on a
              runbook: docs/guides/runbook.md#npuguardvnpusgone

  - name: writes that keep failing fire; a brief outage does not
    interval: 1m
    input_series:
      - {series: 'npuguard_configmap_write_failures_total{node="a"}', values: '0+7x15'}
      - {series: 'npuguard_configmap_write_failures_total{node="b"}', values: '0 0 0 4x12'}
    alert_rule_test:
      - {eval_time: 4m, alertname: NpuguardConfigMapWritesFailing}
      - eval_time: 8m
        alertname: NpuguardConfigMapWritesFailing
        exp_alerts:
          - exp_labels: {node: a, severity: critical}
            exp_annotations:
              summary: The device-info ConfigMap of a cannot be written
              runbook: docs/guides/runbook.md#npuguardconfigmapwritesfailing

  - name: writes that stop fire, unless the cmwriter is down
    interval: 1m
    input_series:
      - {series: 'npuguard_configmap_last_write_timestamp_seconds{node="a"}', values: '0x15'}
      - {series: 'npuguard_service_up{node="a", component="cmwriter"}', values: '1x15'}
      - {series: 'npuguard_configmap_last_write_timestamp_seconds{node="b"}', values: '0x4 300x4 600x5'}
      - {series: 'npuguard_service_up{node="b", component="cmwriter"}', values: '1x15'}
      - {series: 'npuguard_configmap_last_write_timestamp_seconds{node="c"}', values: '0x15'}
      - {series: 'npuguard_service_up{node="c", component="cmwriter"}', values: '0x15'}
    alert_rule_test:
      - {eval_time: 10m, alertname: NpuguardConfigMapWritesFailing}
      - eval_time: 14m
        alertname: NpuguardConfigMapWritesFailing
        exp_alerts:
          - exp_labels: {node: a, severity: critical}
            exp_annotations:
              summary: The device-info ConfigMap of a cannot be written
              runbook: docs/guides/runbook.md#npuguardconfigmapwritesfailing
  - name: dropped fault Events are routine, and others are not
    interval: 1m
    input_series:
      - {series: 'npuguard_kubernetes_events_dropped_total{node="a", class="release"}', values: '0x4 1x50'}
      - {series: 'npuguard_kubernetes_events_dropped_total{node="b", class="fault"}', values: '0+9x55'}
    alert_rule_test:
      - eval_time: 6m
        alertname: NpuguardEventsDropped
        exp_alerts:
          - exp_labels: {node: a, severity: info}
            exp_annotations:
              summary: Kubernetes Events about a were dropped
              runbook: docs/guides/runbook.md#npuguardeventsdropped
      - {eval_time: 40m, alertname: NpuguardEventsDropped}

  - name: the driver stays silent
    interval: 1m
    input_series:
      - {series: 'npuguard_driver_blind{node="a"}', values: '0 1x10'}
    alert_rule_test:
      - {eval_time: 4m, alertname: NpuguardDriverBlind}
      - eval_time: 7m
        alertname: NpuguardDriverBlind
        exp_alerts:
          - exp_labels: {node: a, severity: critical}
            exp_annotations:
              summary: The NPU driver on a does not answer
              runbook: docs/guides/runbook.md#npuguarddriverblind

  - name: a chip that cannot be read pages once it calls for a person, and none does behind a silent driver
    interval: 1m
    input_series:
      - {series: 'npuguard_chip_blind{node="a", chip="Ascend910-1"}', values: '1x80'}
      - {series: 'npuguard_chip_withheld{node="a", chip="Ascend910-1", cause="driver"}', values: '1x80'}
      - {series: 'npuguard_chip_needs_repair{node="a", chip="Ascend910-1"}', values: '0x59 1x20'}
      - {series: 'npuguard_driver_blind{node="a"}', values: '0x80'}
      - {series: 'npuguard_chip_blind{node="b", chip="Ascend910-1"}', values: '1x80'}
      - {series: 'npuguard_chip_needs_repair{node="b", chip="Ascend910-1"}', values: '0x59 1x20'}
      - {series: 'npuguard_driver_blind{node="b"}', values: '1x80'}
      - {series: 'npuguard_chip_withheld{node="c", chip="Ascend910-1", cause="detector"}', values: '1x80'}
      - {series: 'npuguard_service_up{node="c", component="detector"}', values: '0x80'}
    alert_rule_test:
      - {eval_time: 30m, alertname: NpuguardChipsWithheld}
      - {eval_time: 65m, alertname: NpuguardChipNeedsRepair}
      - eval_time: 75m
        alertname: NpuguardChipNeedsRepair
        exp_alerts:
          - exp_labels: {node: a, chip: Ascend910-1, severity: warning}
            exp_annotations:
              summary: Ascend910-1 on a needs a person
              runbook: docs/guides/runbook.md#npuguardchipneedsrepair

  - name: an isolated chip needs a person only if it will not come back by itself
    interval: 1m
    input_series:
      - {series: 'npuguard_chip_needs_repair{node="a", chip="Ascend910-1"}', values: '1x15'}
      - {series: 'npuguard_chip_isolated{node="a", chip="Ascend910-1"}', values: '1x15'}
      - {series: 'npuguard_chip_needs_repair{node="a", chip="Ascend910-5"}', values: '0x15'}
      - {series: 'npuguard_chip_isolated{node="a", chip="Ascend910-5"}', values: '1x15'}
    alert_rule_test:
      - {eval_time: 9m, alertname: NpuguardChipNeedsRepair}
      - eval_time: 11m
        alertname: NpuguardChipNeedsRepair
        exp_alerts:
          - exp_labels: {node: a, chip: Ascend910-1, severity: warning}
            exp_annotations:
              summary: Ascend910-1 on a needs a person
              runbook: docs/guides/runbook.md#npuguardchipneedsrepair

  - name: a reboot that does not come pages once for the node, and one that comes does not
    interval: 1m
    input_series:
      - {series: 'npuguard_chip_next_step{node="a", chip="Ascend910-1", step="reboot", by="person"}', values: '1x70'}
      - {series: 'npuguard_chip_needs_repair{node="a", chip="Ascend910-1"}', values: '1x70'}
      - {series: 'npuguard_chip_next_step{node="a", chip="Ascend910-2", step="reboot", by="person"}', values: '1x70'}
      - {series: 'npuguard_chip_needs_repair{node="a", chip="Ascend910-2"}', values: '1x70'}
      - {series: 'npuguard_chip_next_step{node="b", chip="Ascend910-1", step="reboot", by="person"}', values: '1x40 stale'}
      - {series: 'npuguard_chip_needs_repair{node="b", chip="Ascend910-1"}', values: '1x40 0x30'}
      - {series: 'npuguard_chip_next_step{node="shared", chip="Ascend910-1", step="reboot", by="person"}', values: '1x70'}
      - {series: 'npuguard_chip_needs_repair{node="shared", chip="Ascend910-1"}', values: '0x70'}
      - {series: 'npuguard_missing_chips_next_step{node="c", step="reboot", by="person"}', values: '1x70'}
      - {series: 'npuguard_chips_missing{node="c"}', values: '1x70'}
    alert_rule_test:
      - {eval_time: 35m, alertname: NpuguardChipNeedsRepair}
      - {eval_time: 59m, alertname: NpuguardNeedsReboot}
      - eval_time: 61m
        alertname: NpuguardNeedsReboot
        exp_alerts:
          - exp_labels: {node: a, severity: warning}
            exp_annotations:
              summary: a has needed a reboot for an hour
              runbook: docs/guides/runbook.md#npuguardneedsreboot
          - exp_labels: {node: c, severity: warning}
            exp_annotations:
              summary: c has needed a reboot for an hour
              runbook: docs/guides/runbook.md#npuguardneedsreboot
      - {eval_time: 61m, alertname: NpuguardChipsMissing}

  - name: switches that stay bad or unknown fire; sub-health, a short fault, a stopped detector and maintenance do not
    interval: 1m
    input_series:
      - {series: 'npuguard_switches_state{node="a", state="unhealthy"}', values: '1x15'}
      - {series: 'npuguard_switches_state{node="b", state="unknown"}', values: '1x15'}
      - {series: 'npuguard_switches_state{node="sub-healthy", state="degraded"}', values: '1x15'}
      - {series: 'npuguard_switches_state{node="short", state="unhealthy"}', values: '1x5 stale'}
      - {series: 'npuguard_switches_state{node="stopped", state="unknown"}', values: '1x15'}
      - {series: 'npuguard_service_up{node="stopped", component="detector"}', values: '0x15'}
      - {series: 'npuguard_switches_state{node="worked-on", state="unhealthy"}', values: '1x15'}
      - {series: 'npuguard_node_maintenance_end_timestamp_seconds{node="worked-on"}', values: '3600x15'}
    alert_rule_test:
      - {eval_time: 9m, alertname: NpuguardSwitches}
      - eval_time: 11m
        alertname: NpuguardSwitches
        exp_alerts:
          - exp_labels: {node: a, state: unhealthy, severity: warning}
            exp_annotations:
              summary: The switches of a are unhealthy
              runbook: docs/guides/runbook.md#npuguardswitches
          - exp_labels: {node: b, state: unknown, severity: warning}
            exp_annotations:
              summary: The switches of b are unknown
              runbook: docs/guides/runbook.md#npuguardswitches

  - name: a chip to replace pages once, with a name or without
    interval: 1m
    input_series:
      - {series: 'npuguard_chip_next_step{node="a", chip="Ascend910-1", step="replace", by="person"}', values: '1x15'}
      - {series: 'npuguard_chip_needs_repair{node="a", chip="Ascend910-1"}', values: '1x15'}
      - {series: 'npuguard_missing_chips_next_step{node="b", step="replace", by="person"}', values: '1x15'}
      - {series: 'npuguard_chips_missing{node="b"}', values: '1x15'}
    alert_rule_test:
      - {eval_time: 9m, alertname: NpuguardChipNeedsReplacement}
      - eval_time: 11m
        alertname: NpuguardChipNeedsReplacement
        exp_alerts:
          - exp_labels: {node: a, chip: Ascend910-1, severity: warning}
            exp_annotations:
              summary: Ascend910-1 on a needs replacing
              runbook: docs/guides/runbook.md#npuguardchipneedsreplacement
          - exp_labels: {node: b, severity: warning}
            exp_annotations:
              summary: A missing chip on b needs replacing
              runbook: docs/guides/runbook.md#npuguardchipneedsreplacement
      - {eval_time: 11m, alertname: NpuguardChipNeedsRepair}
      - {eval_time: 11m, alertname: NpuguardChipsMissing}

  - name: a blocked eviction stays one alert when npuguard gives up; a group that is only busy then needs a person
    interval: 1m
    input_series:
      - {series: 'npuguard_chip_eviction_obstacles{node="a", chip="Ascend910-1"}', values: '1x70'}
      - {series: 'npuguard_chip_next_step{node="a", chip="Ascend910-1", step="drain", by="npuguard"}', values: '1x49 stale'}
      - {series: 'npuguard_chip_next_step{node="a", chip="Ascend910-1", step="drain", by="person"}', values: '_x50 1x20'}
      - {series: 'npuguard_chip_needs_repair{node="a", chip="Ascend910-1"}', values: '0x49 1x20'}
      - {series: 'npuguard_chip_eviction_obstacles{node="a", chip="Ascend910-5"}', values: '1x10 0x60'}
      - {series: 'npuguard_chip_next_step{node="a", chip="Ascend910-5", step="drain", by="npuguard"}', values: '1x49 stale'}
      - {series: 'npuguard_chip_next_step{node="a", chip="Ascend910-5", step="drain", by="person"}', values: '_x50 1x20'}
      - {series: 'npuguard_chip_needs_repair{node="a", chip="Ascend910-5"}', values: '0x49 1x20'}
    alert_rule_test:
      - {eval_time: 29m, alertname: NpuguardEvictionBlocked}
      - eval_time: 31m
        alertname: NpuguardEvictionBlocked
        exp_alerts:
          - exp_labels: {node: a, chip: Ascend910-1, severity: warning}
            exp_annotations:
              summary: The pods that keep Ascend910-1 on a from its reset cannot be evicted
              runbook: docs/guides/runbook.md#npuguardevictionblocked
      - eval_time: 65m
        alertname: NpuguardEvictionBlocked
        exp_alerts:
          - exp_labels: {node: a, chip: Ascend910-1, severity: warning}
            exp_annotations:
              summary: The pods that keep Ascend910-1 on a from its reset cannot be evicted
              runbook: docs/guides/runbook.md#npuguardevictionblocked
      - eval_time: 65m
        alertname: NpuguardChipNeedsRepair
        exp_alerts:
          - exp_labels: {node: a, chip: Ascend910-5, severity: warning}
            exp_annotations:
              summary: Ascend910-5 on a needs a person
              runbook: docs/guides/runbook.md#npuguardchipneedsrepair

  - name: nothing pages for a chip that is held, is in maintenance or returns by itself
    interval: 1m
    input_series:
      - {series: 'npuguard_chip_withheld{node="a", chip="Ascend910-0", cause="held"}', values: '1x70'}
      - {series: 'npuguard_chip_next_step{node="a", chip="Ascend910-0", step="drain", by="npuguard"}', values: '1x70'}
      - {series: 'npuguard_chip_eviction_obstacles{node="a", chip="Ascend910-0"}', values: '1x70'}
      - {series: 'npuguard_chip_withheld{node="a", chip="Ascend910-1", cause="maintenance"}', values: '1x70'}
      - {series: 'npuguard_chip_next_step{node="a", chip="Ascend910-1", step="wait", by="npuguard"}', values: '1x70'}
      - {series: 'npuguard_chip_healthy{node="a", chip="Ascend910-2"}', values: '0x70'}
      - {series: 'npuguard_chip_needs_repair{node="a", chip="Ascend910-2"}', values: '0x70'}
      - {series: 'npuguard_chip_next_step{node="a", chip="Ascend910-2", step="reset", by="npuguard"}', values: '1x70'}
    alert_rule_test:
      - {eval_time: 65m, alertname: NpuguardNeedsReboot}
      - {eval_time: 65m, alertname: NpuguardChipNeedsReplacement}
      - {eval_time: 65m, alertname: NpuguardChipNeedsRepair}
      - {eval_time: 65m, alertname: NpuguardEvictionBlocked}
      - {eval_time: 65m, alertname: NpuguardChipIsolated}
      - {eval_time: 65m, alertname: NpuguardChipsWithheld}

  - name: a node that is all in maintenance may lose its driver and be switched off, until the time is over
    interval: 1m
    input_series:
      - {series: 'npuguard_node_maintenance_end_timestamp_seconds{node="a"}', values: '3600x20 stale'}
      - {series: 'npuguard_driver_blind{node="a"}', values: '1x20 stale'}
      - {series: 'npuguard_chips_missing{node="a"}', values: '1x20 stale'}
      - {series: 'npuguard_service_up{node="a", component="detector"}', values: '1x20 stale'}
      - {series: 'npuguard_service_ready{node="a", component="detector"}', values: '0x20 stale'}
      - {series: 'npuguard_build_info{node="a", job="j", instance="a:1"}', values: '1x20 stale'}
      - {series: 'up{job="j", instance="a:1"}', values: '1x20 0x60'}
      - {series: 'npuguard_fleet_node_silent_seconds{node="a"}', values: '_x21 30+60x60'}
    alert_rule_test:
      - {eval_time: 20m, alertname: NpuguardDriverBlind}
      - {eval_time: 20m, alertname: NpuguardChipsMissing}
      - {eval_time: 20m, alertname: NpuguardServiceNotReady}
      - {eval_time: 59m, alertname: NpuguardUnreachable}
      - {eval_time: 59m, alertname: NpuguardNodeSilent}
      - eval_time: 66m
        alertname: NpuguardUnreachable
        exp_alerts:
          - exp_labels: {node: a, severity: critical}
            exp_annotations:
              summary: npuguard on a cannot be scraped
              runbook: docs/guides/runbook.md#npuguardunreachable

  - name: three nodes are a wave; three chips of two nodes are not
    interval: 1m
    input_series:
      - {series: 'npuguard_build_info{node="a"}', values: '1x20'}
      - {series: 'npuguard_build_info{node="b"}', values: '1x20'}
      - {series: 'npuguard_build_info{node="c"}', values: '1x20'}
      - {series: 'npuguard_isolations_total{node="a", chip="Ascend910-1"}', values: '0 1x20'}
      - {series: 'npuguard_isolations_total{node="a", chip="Ascend910-2"}', values: '0 1x20'}
      - {series: 'npuguard_isolations_total{node="b", chip="Ascend910-1"}', values: '0 1x20'}
      - {series: 'npuguard_isolations_total{node="c", chip="Ascend910-1"}', values: '0x9 1x10'}
      - {series: 'npuguard_isolations_total{node="taken-back", chip="Ascend910-1"}', values: '0 1x20'}
      - {series: 'npuguard_isolations_withdrawn_total{node="taken-back", chip="Ascend910-1"}', values: '0 1x20'}
    alert_rule_test:
      - {eval_time: 8m, alertname: NpuguardIsolationWave}
      - eval_time: 12m
        alertname: NpuguardIsolationWave
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Chips were isolated on 3 nodes within 30 minutes
              runbook: docs/guides/runbook.md#npuguardisolationwave

  - name: a failure fires for half an hour; an aborted reset does not
    interval: 1m
    input_series:
      - {series: 'npuguard_resets_total{node="a", outcome="failed"}', values: '0x4 1x50'}
      - {series: 'npuguard_resets_total{node="b", outcome="aborted"}', values: '0x4 1x50'}
    alert_rule_test:
      - eval_time: 6m
        alertname: NpuguardResetFailed
        exp_alerts:
          - exp_labels: {node: a, severity: info}
            exp_annotations:
              summary: A reset on a did not cure its chip
              runbook: docs/guides/runbook.md#npuguardresetfailed
      - {eval_time: 40m, alertname: NpuguardResetFailed}

  - name: wear fires unless the chip has an alert or a person already; a chip that is being checked raises nothing
    interval: 1m
    input_series:
      - {series: 'npuguard_chip_worn{node="a", chip="worn"}', values: '1x70'}
      - {series: 'npuguard_chip_worn{node="a", chip="worked-on"}', values: '1x70'}
      - {series: 'npuguard_chip_in_maintenance{node="a", chip="worked-on"}', values: '1x70'}
      - {series: 'npuguard_chip_worn{node="a", chip="spent"}', values: '1x70'}
      - {series: 'npuguard_chip_needs_repair{node="a", chip="spent"}', values: '1x70'}
      - {series: 'npuguard_chip_next_step{node="a", chip="spent", step="replace", by="person"}', values: '1x70'}
      - {series: 'npuguard_chip_worn{node="b", chip="checked"}', values: '0x70'}
      - {series: 'npuguard_chip_checking{node="b", chip="checked"}', values: '1x70'}
      - {series: 'npuguard_chip_isolated{node="b", chip="checked"}', values: '1x70'}
      - {series: 'npuguard_chip_needs_repair{node="b", chip="checked"}', values: '0x70'}
      - {series: 'npuguard_chip_withheld{node="b", chip="checked", cause="check"}', values: '1x70'}
      - {series: 'npuguard_chip_next_step{node="b", chip="checked", step="check", by="npuguard"}', values: '1x70'}
      - {series: 'npuguard_hooks_total{node="b", hook="Check", outcome="failed"}', values: '0+1x70'}
    promql_expr_test:
      - {expr: 'ALERTS{node="b"}', eval_time: 65m, exp_samples: []}
    alert_rule_test:
      - {eval_time: 50m, alertname: NpuguardChipWorn}
      - eval_time: 65m
        alertname: NpuguardChipWorn
        exp_alerts:
          - exp_labels: {node: a, chip: worn, severity: warning}
            exp_annotations:
              summary: worn on a has retired 16 memory pages or more
              runbook: docs/guides/runbook.md#npuguardchipworn

  - name: three lost notices fire, and so does a plugin that stays away; two do not, nor a restart, nor a dry run
    interval: 1m
    input_series:
      - {series: 'npuguard_hooks_total{node="thrice", hook="Isolated", outcome="failed"}', values: '0x9 1x9 2x500'}
      - {series: 'npuguard_hooks_total{node="thrice", hook="Released", outcome="skipped"}', values: '0x29 1x490'}
      - {series: 'npuguard_hooks_total{node="twice", hook="Isolated", outcome="failed"}', values: '0x9 1x9 2x500'}
      - {series: 'npuguard_hooks_total{node="dry", hook="Isolated", outcome="skipped"}', values: '0+1x520'}
      - {series: 'npuguard_reset_mode{node="dry", mode="dry-run"}', values: '1x520'}
      - {series: 'npuguard_notice_plugins_unreachable{node="away"}', values: '1x100 0x400'}
      - {series: 'npuguard_notice_plugins_unreachable{node="restarted"}', values: '0x55 1x10 0x400'}
    alert_rule_test:
      - {eval_time: 25m, alertname: NpuguardNoticesFailing}
      - {eval_time: 25m, alertname: NpuguardHookFailing}
      - eval_time: 65m
        alertname: NpuguardNoticesFailing
        exp_alerts:
          - exp_labels: {node: thrice, severity: warning}
            exp_annotations:
              summary: A plugin or the webhook on thrice keeps missing its notices
              runbook: docs/guides/runbook.md#npuguardnoticesfailing
          - exp_labels: {node: away, severity: warning}
            exp_annotations:
              summary: A plugin or the webhook on away keeps missing its notices
              runbook: docs/guides/runbook.md#npuguardnoticesfailing
      - {eval_time: 7h, alertname: NpuguardNoticesFailing}

  - name: any outcome of a reset's hook but ok fires, unless the reset was put off
    interval: 1m
    input_series:
      - {series: 'npuguard_hooks_total{node="put-off", hook="PreReset", outcome="deferred"}', values: '0x4 1x5'}
      - {series: 'npuguard_hooks_total{node="put-off", hook="PreReset", outcome="skipped"}', values: '0x4 1x5'}
      - {series: 'npuguard_hooks_total{node="late", hook="CustomReset", outcome="skipped"}', values: '0x4 1x5'}
      - {series: 'npuguard_hooks_total{node="a", hook="PreReset", outcome="timed-out"}', values: '0x4 1x5'}
      - {series: 'npuguard_hooks_total{node="a", hook="AfterReset", outcome="ok"}', values: '0x4 1x5'}
    alert_rule_test:
      - {eval_time: 3m, alertname: NpuguardHookFailing}
      - eval_time: 6m
        alertname: NpuguardHookFailing
        exp_alerts:
          - exp_labels: {node: late, hook: CustomReset, severity: warning}
            exp_annotations:
              summary: A plugin's CustomReset hook failed on late
              runbook: docs/guides/runbook.md#npuguardhookfailing
          - exp_labels: {node: a, hook: PreReset, severity: warning}
            exp_annotations:
              summary: A plugin's PreReset hook failed on a
              runbook: docs/guides/runbook.md#npuguardhookfailing

  - name: a forgotten pause, and of isolations only a person's
    interval: 1m
    input_series:
      - {series: 'npuguard_reset_paused{node="a"}', values: '1x1450'}
      - {series: 'npuguard_chip_isolated{node="a", chip="Ascend910-5"}', values: '1x1450'}
      - {series: 'npuguard_chip_next_step{node="a", chip="Ascend910-5", step="release", by="person"}', values: '1x1450'}
      - {series: 'npuguard_chip_needs_repair{node="a", chip="Ascend910-5"}', values: '0x1450'}
      - {series: 'npuguard_chip_isolated{node="a", chip="Ascend910-6"}', values: '1x1450'}
      - {series: 'npuguard_chip_next_step{node="a", chip="Ascend910-6", step="release", by="npuguard"}', values: '1x1450'}
      - {series: 'npuguard_chip_isolated{node="a", chip="Ascend910-7"}', values: '1x1450'}
      - {series: 'npuguard_chip_next_step{node="a", chip="Ascend910-7", step="release", by="person"}', values: '1x1450'}
      - {series: 'npuguard_chip_needs_repair{node="a", chip="Ascend910-7"}', values: '1x1450'}
    alert_rule_test:
      - {eval_time: 23h, alertname: NpuguardChipIsolated}
      - eval_time: 1445m
        alertname: NpuguardChipIsolated
        exp_alerts:
          - exp_labels: {node: a, chip: Ascend910-5, severity: warning}
            exp_annotations:
              summary: Ascend910-5 on a has been isolated by a person for a day
              runbook: docs/guides/runbook.md#npuguardchipisolated
      - {eval_time: 23h, alertname: NpuguardResetsPaused}
      - eval_time: 1445m
        alertname: NpuguardResetsPaused
        exp_alerts:
          - exp_labels: {node: a, severity: warning}
            exp_annotations:
              summary: Resets on a have been paused for a day
              runbook: docs/guides/runbook.md#npuguardresetspaused

  - name: a mass isolation fires at once, and ends with the release
    interval: 1m
    input_series:
      - {series: 'npuguard_mass_isolation_chips{node="a"}', values: '0 0 5 5 0'}
      - {series: 'npuguard_fleet_mass_isolation_chips{code="80E18005"}', values: '_ _ 12 12 stale'}
    alert_rule_test:
      - {eval_time: 1m, alertname: NpuguardMassIsolation}
      - eval_time: 2m
        alertname: NpuguardMassIsolation
        exp_alerts:
          - exp_labels: {node: a, severity: critical}
            exp_annotations:
              summary: One code isolated 5 chips of a at once
              runbook: docs/guides/runbook.md#npuguardmassisolation
      - eval_time: 2m
        alertname: NpuguardFleetMassIsolation
        exp_alerts:
          - exp_labels: {code: "80E18005", severity: critical}
            exp_annotations:
              summary: 80E18005 isolated 12 chips of the fleet at once
              runbook: docs/guides/runbook.md#npuguardfleetmassisolation
      - {eval_time: 4m, alertname: NpuguardMassIsolation}
      - {eval_time: 4m, alertname: NpuguardFleetMassIsolation}
      - {eval_time: 20m, alertname: NpuguardHubUnreachable}

  - name: held-back isolations fire once for the fleet, from the nodes alone too, until a person decides
    interval: 1m
    input_series:
      - {series: 'npuguard_isolations_held_back_chips{node="a"}', values: '_ 0 2 2 stale'}
      - {series: 'npuguard_isolations_held_back_chips{node="b"}', values: '_ 0 1 1 stale'}
      - {series: 'npuguard_fleet_isolations_held_back_chips', values: '_ _ _ 7 stale'}
    alert_rule_test:
      - {eval_time: 0m, alertname: NpuguardIsolationsHeldBack}
      - eval_time: 1m
        alertname: NpuguardIsolationsHeldBack
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The fleet passed its isolation limit, and the isolations of 0 chips wait for a person
              runbook: docs/guides/runbook.md#npuguardisolationsheldback
      - eval_time: 3m
        alertname: NpuguardIsolationsHeldBack
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The fleet passed its isolation limit, and the isolations of 7 chips wait for a person
              runbook: docs/guides/runbook.md#npuguardisolationsheldback
      - {eval_time: 4m, alertname: NpuguardIsolationsHeldBack}

  - name: a chip that never boots fires; one that boots late does not
    interval: 1m
    input_series:
      - {series: 'npuguard_chips_missing{node="a"}', values: '1x15'}
      - {series: 'npuguard_chips_missing{node="b"}', values: '2x5 0x10'}
    alert_rule_test:
      - {eval_time: 5m, alertname: NpuguardChipsMissing}
      - eval_time: 11m
        alertname: NpuguardChipsMissing
        exp_alerts:
          - exp_labels: {node: a, severity: warning}
            exp_annotations:
              summary: 1 of the chips on a never answered
              runbook: docs/guides/runbook.md#npuguardchipsmissing

  - name: a hub that is down fires, and so does a web server that has gone; an election does not
    interval: 1m
    input_series:
      - {series: 'npuguard_fleet_hub_up', values: '1 0 1x5 0x9 1x4 stale'}
    alert_rule_test:
      - {eval_time: 7m, alertname: NpuguardHubUnreachable}
      - eval_time: 15m
        alertname: NpuguardHubUnreachable
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Nothing is known of the fleet, as the hub or its web server does not answer
              runbook: docs/guides/runbook.md#npuguardhubunreachable
      - {eval_time: 20m, alertname: NpuguardHubUnreachable}
      - eval_time: 30m
        alertname: NpuguardHubUnreachable
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Nothing is known of the fleet, as the hub or its web server does not answer
              runbook: docs/guides/runbook.md#npuguardhubunreachable

  - name: a silent node fires; one that rebooted does not
    interval: 1m
    input_series:
      - {series: 'npuguard_fleet_node_silent_seconds{node="a"}', values: '30+60x20'}
      - {series: 'npuguard_fleet_node_silent_seconds{node="rebooted"}', values: '30+60x5 stale'}
    alert_rule_test:
      - eval_time: 15m
        alertname: NpuguardNodeSilent
        exp_alerts:
          - exp_labels: {node: a, severity: warning}
            exp_annotations:
              summary: The hub does not hear from a
              runbook: docs/guides/runbook.md#npuguardnodesilent

  - name: nodes that stay unwritten fire; one that has just joined does not
    interval: 1m
    input_series:
      - {series: 'npuguard_fleet_nodes_unwritten', values: '0 1 1 0x6 40x10'}
    alert_rule_test:
      - eval_time: 2m
        alertname: NpuguardFleetConfigMapsStale
      - eval_time: 9m
        alertname: NpuguardFleetConfigMapsStale
      - eval_time: 16m
        alertname: NpuguardFleetConfigMapsStale
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The cluster's cmwriter does not write the ConfigMaps of 40 nodes
              runbook: docs/guides/runbook.md#npuguardfleetconfigmapsstale
