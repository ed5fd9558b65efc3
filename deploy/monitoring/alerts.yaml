# Prometheus alert rules. Each has an entry of the same name in docs/guides/runbook.md.
# "critical" means that faults go unhandled, or that many chips are going; "warning" can wait for the morning;
# "info" should page nobody. A chip pages only when its next step calls for a person, and then once.
# A node that is all in maintenance may be switched off, so its last known end of that is used.
groups:
  - name: npuguard-services
    rules:
      - alert: NpuguardUnreachable
        # Found by what the target used to export, so the scrape job may have any name.
        expr: |
          max by (node) (max_over_time(npuguard_build_info[1d]) and on (job, instance) up == 0)
            unless on (node) min by (node) (last_over_time(npuguard_node_maintenance_end_timestamp_seconds[1d])) > time()
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "npuguard on {{ $labels.node }} cannot be scraped"
          runbook: docs/guides/runbook.md#npuguardunreachable
      - alert: NpuguardServiceDown
        # An average, so that a service that keeps crashing counts too.
        expr: avg by (node, component) (avg_over_time(npuguard_service_up[5m])) < 0.5
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "The {{ $labels.component }} on {{ $labels.node }} is down"
          runbook: docs/guides/runbook.md#npuguardservicedown
      - alert: NpuguardServiceNotReady
        expr: |
          max by (node, component) (npuguard_service_ready == 0 and npuguard_service_up == 1)
            unless on (node) npuguard_node_maintenance_end_timestamp_seconds > time()
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.component }} on {{ $labels.node }} is waiting for something"
          runbook: docs/guides/runbook.md#npuguardservicenotready
      - alert: NpuguardDiskFull
        expr: max by (node) (npuguard_disk_full == 1 and npuguard_disk_writable == 1)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The state directory's disk on {{ $labels.node }} is full, and npuguard is using up its reserve"
          runbook: docs/guides/runbook.md#npuguarddiskfull
      - alert: NpuguardDiskUnwritable
        expr: min by (node) (npuguard_disk_writable) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "npuguard on {{ $labels.node }} cannot write to its disk, so no new pod gets a chip"
          runbook: docs/guides/runbook.md#npuguarddiskunwritable
      - alert: NpuguardConfigRefused
        expr: min by (node, file) (npuguard_config_last_load_successful) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.file }} on {{ $labels.node }} has an error"
          runbook: docs/guides/runbook.md#npuguardconfigrefused
      - alert: NpuguardJobsNotServed
        expr: min by (node) (npuguard_jobs_served) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Jobs on {{ $labels.node }} may lack their files or variables
          runbook: docs/guides/runbook.md#npuguardjobsnotserved
      - alert: NpuguardConfigMapWritesFailing
        # A cmwriter that cannot read the ConfigMap tries no write, and so misses the one due every five minutes.
        expr: |
          sum by (node) (increase(npuguard_configmap_write_failures_total[3m])) > 0
            or (
              time() - max by (node) (npuguard_configmap_last_write_timestamp_seconds) > 360
                and on (node) npuguard_service_up{component="cmwriter"} == 1
            )
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The device-info ConfigMap of {{ $labels.node }} cannot be written"
          runbook: docs/guides/runbook.md#npuguardconfigmapwritesfailing
      - alert: NpuguardResourceSliceStale
        expr: max by (node) (npuguard_resource_slice_stale) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The ResourceSlice of {{ $labels.node }} cannot be written"
          runbook: docs/guides/runbook.md#npuguardresourceslicestale
      - alert: NpuguardEventsDropped
        # Fault Events are rate-limited by design, and any busy chip loses some.
        expr: sum by (node) (increase(npuguard_kubernetes_events_dropped_total{class!="fault"}[30m])) > 0
        labels: {severity: info}
        annotations:
          summary: "Kubernetes Events about {{ $labels.node }} were dropped"
          runbook: docs/guides/runbook.md#npuguardeventsdropped

  - name: npuguard-chips
    rules:
      - alert: NpuguardDriverBlind
        expr: |
          max by (node) (npuguard_driver_blind) == 1
            unless on (node) npuguard_node_maintenance_end_timestamp_seconds > time()
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The NPU driver on {{ $labels.node }} does not answer"
          runbook: docs/guides/runbook.md#npuguarddriverblind
      - alert: NpuguardChipsWithheld
        # Not where another alert has the cause. A chip that cannot be read calls for a person in time.
        expr: |
          count by (node, cause) (
            npuguard_chip_withheld{cause=~"driver|detector|upgrader|bus|disk|configmap|flags"} unless on (node, chip) npuguard_chip_blind == 1
          )
            unless on (node) (npuguard_driver_blind == 1 or npuguard_disk_writable == 0)
            unless on (node) npuguard_service_up{component=~"detector|upgrader"} == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "No new pod gets {{ $value }} chips of {{ $labels.node }}, because of the {{ $labels.cause }}"
          runbook: docs/guides/runbook.md#npuguardchipswithheld
      - alert: NpuguardVNPUsGone
        # A PostReset hook has time to make them again.
        expr: |
          max by (node, chip) (npuguard_chip_vnpus_gone) > 0
            unless on (node, chip) npuguard_chip_in_maintenance == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A reset took {{ $value }} of the vNPUs of {{ $labels.chip }} on {{ $labels.node }}"
          runbook: docs/guides/runbook.md#npuguardvnpusgone
      - alert: NpuguardChipsMissing
        # Their reboot and their replacement have the next two alerts.
        expr: |
          max by (node) (npuguard_chips_missing) > 0
            unless on (node) npuguard_missing_chips_next_step{step!="inspect"}
            unless on (node) npuguard_node_maintenance_end_timestamp_seconds > time()
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} of the chips on {{ $labels.node }} never answered"
          runbook: docs/guides/runbook.md#npuguardchipsmissing
      - alert: NpuguardSwitches
        # Switches that are unknown only as a service is down, or the disk cannot be written, have that alert.
        expr: |
          max by (node, state) (
            npuguard_switches_state{state=~"unhealthy|draining"}
              or (
                npuguard_switches_state{state="unknown"}
                  unless on (node) npuguard_service_up{component=~"detector|upgrader"} == 0
                  unless on (node) npuguard_disk_writable == 0
              )
          ) unless on (node) npuguard_node_maintenance_end_timestamp_seconds > time()
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The switches of {{ $labels.node }} are {{ $labels.state }}"
          runbook: docs/guides/runbook.md#npuguardswitches
      - alert: NpuguardNeedsReboot
        # One for the node. The hour lets a repair system drain and reboot it first.
        expr: |
          max by (node) (
            (npuguard_chip_next_step{step="reboot"} and on (node, chip) npuguard_chip_needs_repair == 1)
              or npuguard_missing_chips_next_step{step="reboot"}
          )
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} has needed a reboot for an hour"
          runbook: docs/guides/runbook.md#npuguardneedsreboot
      - alert: NpuguardChipNeedsReplacement
        expr: |
          max by (node, chip) (
            (npuguard_chip_next_step{step="replace"} and on (node, chip) npuguard_chip_needs_repair == 1)
              or npuguard_missing_chips_next_step{step="replace"}
          )
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ or $labels.chip `A missing chip` }} on {{ $labels.node }} needs replacing"
          runbook: docs/guides/runbook.md#npuguardchipneedsreplacement
      - alert: NpuguardEvictionBlocked
        # It goes on when npuguard gives up. A chip that is itself held is sound: a person asked for its reset.
        expr: |
          max by (node, chip) (npuguard_chip_eviction_obstacles) > 0
            and on (node, chip) npuguard_chip_next_step{step="drain"}
            unless on (node, chip) npuguard_chip_withheld{cause="held"}
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The pods that keep {{ $labels.chip }} on {{ $labels.node }} from its reset cannot be evicted"
          runbook: docs/guides/runbook.md#npuguardevictionblocked
      - alert: NpuguardChipNeedsRepair
        # Every call for a person that the alerts above do not tell.
        expr: |
          max by (node, chip) (npuguard_chip_needs_repair) == 1
            unless on (node, chip) npuguard_chip_next_step{step=~"reboot|replace"}
            unless on (node, chip) (npuguard_chip_eviction_obstacles > 0 and on (node, chip) npuguard_chip_next_step{step="drain"})
            unless on (node, chip) (npuguard_chip_blind == 1 and on (node) npuguard_driver_blind == 1)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.chip }} on {{ $labels.node }} needs a person"
          runbook: docs/guides/runbook.md#npuguardchipneedsrepair
      - alert: NpuguardChipIsolated
        expr: |
          max by (node, chip) (npuguard_chip_isolated) == 1
            and on (node, chip) npuguard_chip_next_step{step="release", by="person"}
            unless on (node, chip) npuguard_chip_needs_repair == 1
        for: 24h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.chip }} on {{ $labels.node }} has been isolated by a person for a day"
          runbook: docs/guides/runbook.md#npuguardchipisolated
      - alert: NpuguardChipWorn
        # From 64 pages its next step is its replacement.
        expr: |
          max by (node, chip) (npuguard_chip_worn) == 1
            unless on (node, chip) (npuguard_chip_needs_repair == 1 or npuguard_chip_in_maintenance == 1)
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.chip }} on {{ $labels.node }} has retired 16 memory pages or more"
          runbook: docs/guides/runbook.md#npuguardchipworn
      - alert: NpuguardIsolationWave
        expr: |
          count(count by (node) (
            increase(npuguard_isolations_total[30m]) > 0
              unless increase(npuguard_isolations_withdrawn_total[30m]) >= increase(npuguard_isolations_total[30m])
          ))
            > clamp_min(0.05 * count(count by (node) (npuguard_build_info)), 2)
        labels: {severity: critical}
        annotations:
          summary: "Chips were isolated on {{ $value }} nodes within 30 minutes"
          runbook: docs/guides/runbook.md#npuguardisolationwave

  - name: npuguard-resets
    rules:
      - alert: NpuguardResetFailed
        # It is tried again. If that does not help, the node needs a reboot.
        expr: sum by (node) (increase(npuguard_resets_total{outcome=~"failed|interrupted"}[30m])) > 0
        labels: {severity: info}
        annotations:
          summary: "A reset on {{ $labels.node }} did not cure its chip"
          runbook: docs/guides/runbook.md#npuguardresetfailed
      - alert: NpuguardHookFailing
        # A reset that is put off skips the later plugins. That, like a check that keeps failing, calls for a person in time.
        expr: |
          sum by (node, hook) (
            increase(npuguard_hooks_total{hook=~"PreReset|CustomReset|AfterReset", outcome!~"ok|deferred|skipped"}[30m])
              or (
                increase(npuguard_hooks_total{hook=~"PreReset|CustomReset|AfterReset", outcome="skipped"}[30m])
                  unless on (node, hook) increase(npuguard_hooks_total{outcome="deferred"}[35m]) > 0
              )
          ) > 0
        labels: {severity: warning}
        annotations:
          summary: "A plugin's {{ $labels.hook }} hook failed on {{ $labels.node }}"
          runbook: docs/guides/runbook.md#npuguardhookfailing
      - alert: NpuguardNoticesFailing
        # Three, as increase() gives no whole numbers. A plugin that stays away is counted once, and a dry run drops every notice.
        expr: |
          (
            sum by (node) (increase(npuguard_hooks_total{hook=~"Isolated|Released|NeedsPerson", outcome!="ok"}[1d])) > 2.5
              and sum by (node) (increase(npuguard_hooks_total{hook=~"Isolated|Released|NeedsPerson", outcome!="ok"}[6h])) > 0
              or max by (node) (npuguard_notice_plugins_unreachable) > 0
          )
            unless on (node) npuguard_reset_mode{mode="dry-run"} == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "A plugin or the webhook on {{ $labels.node }} keeps missing its notices"
          runbook: docs/guides/runbook.md#npuguardnoticesfailing
      - alert: NpuguardResetsPaused
        expr: max by (node) (npuguard_reset_paused) == 1
        for: 24h
        labels: {severity: warning}
        annotations:
          summary: "Resets on {{ $labels.node }} have been paused for a day"
          runbook: docs/guides/runbook.md#npuguardresetspaused

  - name: npuguard-fleet
    rules:
      - alert: NpuguardMassIsolation
        expr: max by (node) (npuguard_mass_isolation_chips) > 0
        labels: {severity: critical}
        annotations:
          summary: "One code isolated {{ $value }} chips of {{ $labels.node }} at once"
          runbook: docs/guides/runbook.md#npuguardmassisolation
      - alert: NpuguardFleetMassIsolation
        expr: max by (code) (npuguard_fleet_mass_isolation_chips)
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.code }} isolated {{ $value }} chips of the fleet at once"
          runbook: docs/guides/runbook.md#npuguardfleetmassisolation
      - alert: NpuguardIsolationsHeldBack
        # The nodes say so too, so that it fires where the fleet's web server is not scraped.
        expr: max(npuguard_fleet_isolations_held_back_chips) or sum(max by (node) (npuguard_isolations_held_back_chips))
        labels: {severity: critical}
        annotations:
          summary: "The fleet passed its isolation limit, and the isolations of {{ $value }} chips wait for a person"
          runbook: docs/guides/runbook.md#npuguardisolationsheldback
      - alert: NpuguardHubUnreachable
        # The second half finds a web server that has gone, and keeps quiet where there is no fleet.
        expr: |
          max(npuguard_fleet_hub_up) == 0
            or (min(min_over_time(npuguard_fleet_hub_up[1d])) unless max(npuguard_fleet_hub_up))
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Nothing is known of the fleet, as the hub or its web server does not answer"
          runbook: docs/guides/runbook.md#npuguardhubunreachable
      - alert: NpuguardNodeSilent
        expr: |
          max by (node) (npuguard_fleet_node_silent_seconds)
            unless on (node) min by (node) (last_over_time(npuguard_node_maintenance_end_timestamp_seconds[1d])) > time()
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The hub does not hear from {{ $labels.node }}"
          runbook: docs/guides/runbook.md#npuguardnodesilent
      - alert: NpuguardFleetConfigMapsStale
        expr: max(npuguard_fleet_nodes_unwritten) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The cluster's cmwriter does not write the ConfigMaps of {{ $value }} nodes"
          runbook: docs/guides/runbook.md#npuguardfleetconfigmapsstale
