# For `promtool test rules`. Samples are 30 s apart, so 0x39 lasts 20 minutes.
# "_" is a time without a sample, and "stale" is a target that has gone.
rule_files: [../alerts.yml]
evaluation_interval: 30s

tests:
  - name: events expire under a running process, in one group of one hub
    interval: 30s
    input_series:
      - {series: 'baton_partition_last_missed_seconds{instance="a", hub="orders", consumer_group="billing", partition="0"}', values: 0x39 1200x80}
      - {series: 'baton_partition_last_missed_seconds{instance="a", hub="orders", consumer_group="billing", partition="1"}', values: 0x120}
      - {series: 'baton_partition_last_missed_seconds{instance="a", hub="orders", consumer_group="audit", partition="0"}', values: 0x120}
      - {series: 'baton_partition_last_missed_seconds{instance="a", hub="clicks", consumer_group="billing", partition="0"}', values: 0x120}
    alert_rule_test:
      - {alertname: BatonEventsMissed, eval_time: 1m}
      - {alertname: BatonEventsMissed, eval_time: 19m}
      - alertname: BatonEventsMissed
        eval_time: 20m
        exp_alerts: &missed
          - exp_labels: {severity: critical, hub: orders, consumer_group: billing, partition: "0"}
            exp_annotations:
              summary: "orders/billing: events of partition 0 expired unread."
              description: Find the sequence numbers in the log, under "events expired". Recover those events from their source, and find out why the group was behind.
      - {alertname: BatonEventsMissed, eval_time: 34m, exp_alerts: *missed}
      - {alertname: BatonEventsMissed, eval_time: 36m}

  - name: the pod that finds a loss is never scraped, and the next owner reports it
    interval: 30s
    input_series:
      - {series: 'baton_partition_last_missed_seconds{instance="a", hub="orders", consumer_group="billing", partition="0"}', values: 0x9 stale}
      - {series: 'baton_partition_last_missed_seconds{instance="c", hub="orders", consumer_group="billing", partition="0"}', values: _x50 1200x30}
    alert_rule_test:
      - {alertname: BatonEventsMissed, eval_time: 25m, exp_alerts: *missed}
      - {alertname: BatonEventsMissed, eval_time: 36m}

  - name: a loss stays one alert through a failed scrape, a handoff and the end of the fleet
    interval: 30s
    input_series:
      - {series: 'baton_partition_last_missed_seconds{instance="a", hub="orders", consumer_group="billing", partition="0"}', values: 0x39 1200 stale 1200 stale}
      - {series: 'baton_partition_last_missed_seconds{instance="b", hub="orders", consumer_group="billing", partition="0"}', values: _x46 1200x3 stale}
    alert_rule_test:
      - {alertname: BatonEventsMissed, eval_time: 20m30s, exp_alerts: *missed}
      - {alertname: BatonEventsMissed, eval_time: 22m, exp_alerts: *missed}
      - {alertname: BatonEventsMissed, eval_time: 23m, exp_alerts: *missed}
      - {alertname: BatonEventsMissed, eval_time: 34m, exp_alerts: *missed}
      - {alertname: BatonEventsMissed, eval_time: 36m}

  - name: a new owner does not report an old loss again, but does report the next
    interval: 30s
    input_series:
      - {series: 'baton_partition_last_missed_seconds{instance="a", hub="orders", consumer_group="billing", partition="0"}', values: 60x49 stale}
      - {series: 'baton_partition_last_missed_seconds{instance="b", hub="orders", consumer_group="billing", partition="0"}', values: _x52 60x27 2400x10}
    alert_rule_test:
      - {alertname: BatonEventsMissed, eval_time: 26m}
      - {alertname: BatonEventsMissed, eval_time: 39m}
      - {alertname: BatonEventsMissed, eval_time: 40m, exp_alerts: *missed}

  - name: a partition stays behind under a new owner, and another group catches up in time
    interval: 30s
    input_series:
      - {series: 'baton_partition_lag_time_seconds{instance="a", hub="orders", consumer_group="billing", partition="0"}', values: 3600x5 stale}
      - {series: 'baton_partition_lag_time_seconds{instance="b", hub="orders", consumer_group="billing", partition="0"}', values: _x7 3600x12 5x20}
      - {series: 'baton_partition_lag_time_seconds{instance="c", hub="orders", consumer_group="audit", partition="0"}', values: 3600x4 1700x35}
    alert_rule_test:
      - {alertname: BatonPartitionBehind, eval_time: 4m}
      - alertname: BatonPartitionBehind
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, hub: orders, consumer_group: billing, partition: "0"}
            exp_annotations:
              summary: "orders/billing: partition 0 is 1h 0m 0s behind."
              description: Run `baton status`. Mend or resume the partition, add capacity, or lengthen the hub's retention before the events expire. The figure is only an upper bound for a suspended partition, and while the hub is down it stays at its last value.
      - {alertname: BatonPartitionBehind, eval_time: 12m}

  - name: a partition stays unhealthy under a new owner, and another hub's recovers in time
    interval: 30s
    input_series:
      - {series: 'baton_partition_healthy{instance="a", hub="orders", consumer_group="billing", partition="0"}', values: 1x9 0x2 stale}
      - {series: 'baton_partition_healthy{instance="b", hub="orders", consumer_group="billing", partition="0"}', values: _x13 1 0x15 1x20}
      - {series: 'baton_partition_healthy{instance="c", hub="clicks", consumer_group="billing", partition="0"}', values: 1x9 0x5 1x34}
    alert_rule_test:
      - {alertname: BatonPartitionUnhealthy, eval_time: 9m}
      - alertname: BatonPartitionUnhealthy
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, hub: orders, consumer_group: billing, partition: "0"}
            exp_annotations:
              summary: "orders/billing: partition 0 is unhealthy."
              description: Run `baton status`, which gives the cause and the command for it. The owner's log has the whole error.
      - {alertname: BatonPartitionUnhealthy, eval_time: 16m}

  - name: a partition fails briefly every minute, and keeps up
    interval: 30s
    input_series:
      - {series: 'baton_partition_healthy{instance="a", hub="orders", consumer_group="billing", partition="0"}', values: 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[10m])', eval_time: 10m}

  - name: two members that see the same unowned partitions raise one alert
    interval: 30s
    input_series:
      - {series: 'baton_partitions_unowned{instance="a", hub="orders", consumer_group="billing"}', values: 2x5 0x5}
      - {series: 'baton_partitions_unowned{instance="b", hub="orders", consumer_group="billing"}', values: 2x5 0x5}
      - {series: 'baton_partitions_unowned{instance="c", hub="orders", consumer_group="audit"}', values: 3 0x10}
    alert_rule_test:
      - {alertname: BatonPartitionsUnowned, eval_time: 1m}
      - alertname: BatonPartitionsUnowned
        eval_time: 90s
        exp_alerts: &unowned
          - exp_labels: {severity: critical, hub: orders, consumer_group: billing}
            exp_annotations:
              summary: "orders/billing: no live member owns 2 of the partitions."
              description: Run `baton status`, and read the logs of the members that it shows as impaired or joining.
      - {alertname: BatonPartitionsUnowned, eval_time: 3m}

  - name: one fleet is gone for an hour while another runs
    interval: 30s
    input_series:
      - {series: 'baton_lease_held{instance="a", hub="orders", consumer_group="billing"}', values: 1x9 stale}
      - {series: 'baton_lease_held{instance="b", hub="orders", consumer_group="billing"}', values: _x130 1x10}
      - {series: 'baton_lease_held{instance="c", hub="orders", consumer_group="audit"}', values: 1x140}
    alert_rule_test:
      - {alertname: BatonFleetAbsent, eval_time: 6m}
      - alertname: BatonFleetAbsent
        eval_time: 7m
        exp_alerts: &absent
          - exp_labels: {severity: critical, hub: orders, consumer_group: billing}
            exp_annotations:
              summary: "orders/billing: no instance reports."
              description: Check that the workers run and that Prometheus can scrape them. If the fleet was retired, silence this for a day.
      - {alertname: BatonFleetAbsent, eval_time: 64m, exp_alerts: *absent}
      - {alertname: BatonFleetAbsent, eval_time: 65m}

  - name: one instance is cut off from the store, and loses its partitions
    interval: 30s
    input_series:
      - {series: 'baton_lease_held{instance="a", hub="orders", consumer_group="billing"}', values: 1x3 0x7 1x26}
      - {series: 'baton_lease_held{instance="b", hub="orders", consumer_group="billing"}', values: 1x38}
      - {series: 'baton_tenure_ends_total{instance="a", hub="orders", consumer_group="billing", reason="lost"}', values: 0x7 2x30}
      - {series: 'baton_tenure_ends_total{instance="b", hub="orders", consumer_group="billing", reason="lost"}', values: 0x38}
      - {series: 'baton_tenure_ends_total{instance="b", hub="orders", consumer_group="billing", reason="handoff"}', values: 0x7 2x30}
    alert_rule_test:
      - {alertname: BatonLeaseNotHeld, eval_time: 4m30s}
      - alertname: BatonLeaseNotHeld
        eval_time: 5m
        exp_alerts: &noLease
          - exp_labels: {severity: warning, hub: orders, consumer_group: billing, instance: a}
            exp_annotations:
              summary: "orders/billing: a has no valid lease, and delivers nothing."
              description: Check that this instance can reach the checkpoint store and the hub, and has rights to both. Its log has the error.
      - {alertname: BatonLeaseNotHeld, eval_time: 6m}
      - {alertname: BatonFleetHasNoLease, eval_time: 5m}
      - {alertname: BatonOwnershipLost, eval_time: 3m}
      - alertname: BatonOwnershipLost
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: warning, hub: orders, consumer_group: billing, instance: a}
            exp_annotations:
              summary: "orders/billing: a lost a partition without a handoff, so events may have been repeated."
              description: Find out whether the instance froze, was starved of CPU or was cut off from the checkpoint store.
      - {alertname: BatonOwnershipLost, eval_time: 15m}

  - name: no instance of one group has a lease, until one gets it
    interval: 30s
    input_series:
      - {series: 'baton_lease_held{instance="a", hub="orders", consumer_group="billing"}', values: 0x9 1x5}
      - {series: 'baton_lease_held{instance="b", hub="orders", consumer_group="billing"}', values: 0x15}
      - {series: 'baton_lease_held{instance="c", hub="orders", consumer_group="audit"}', values: 1x15}
    alert_rule_test:
      - {alertname: BatonFleetHasNoLease, eval_time: 2m30s}
      - alertname: BatonFleetHasNoLease
        eval_time: 3m
        exp_alerts: &noFleetLease
          - exp_labels: {severity: critical, hub: orders, consumer_group: billing}
            exp_annotations:
              summary: "orders/billing: no instance has a valid lease, so nothing is read."
              description: Check the checkpoint store and the hub, since an instance that cannot reach the hub as it starts takes no lease either. The logs have the error.
      - {alertname: BatonFleetHasNoLease, eval_time: 5m}

  - name: every third scrape fails
    interval: 30s
    input_series:
      - {series: 'baton_lease_held{instance="a", hub="orders", consumer_group="billing"}', values: 0 0 stale 0 0 stale 0 0 stale 0 0 stale}
      - {series: 'baton_partitions_unowned{instance="a", hub="orders", consumer_group="billing"}', values: 2 2 stale 2 2 stale 2 2 stale 2 2 stale}
    alert_rule_test:
      - {alertname: BatonLeaseNotHeld, eval_time: 4m, exp_alerts: *noLease}
      - {alertname: BatonFleetHasNoLease, eval_time: 4m, exp_alerts: *noFleetLease}
      - {alertname: BatonPartitionsUnowned, eval_time: 4m, exp_alerts: *unowned}

  - name: one pod is killed 20 s after each start and then recovers, and its peer restarts twice
    interval: 30s
    input_series:
      - {series: 'process_start_time_seconds{instance="a"}', values: 0 stale 50 stale 100 150 stale 200x80}
      - {series: 'baton_lease_held{instance="a", hub="orders", consumer_group="billing"}', values: 1 stale 1 stale 1 1 stale 1x80}
      - {series: 'process_start_time_seconds{instance="b"}', values: 0 20 50x85}
      - {series: 'baton_lease_held{instance="b", hub="orders", consumer_group="billing"}', values: 1x87}
      - {series: 'process_start_time_seconds{instance="another-program"}', values: 0+30x87}
    alert_rule_test:
      - {alertname: BatonInstanceRestarting, eval_time: 2m}
      - alertname: BatonInstanceRestarting
        eval_time: 3m
        exp_alerts: &restarting
          - exp_labels: {severity: critical, hub: orders, consumer_group: billing, instance: a}
            exp_annotations:
              summary: "orders/billing: a keeps restarting."
              description: Read the end of the previous process's log, and check whether it was killed for its memory or by the liveness probe.
      - {alertname: BatonInstanceRestarting, eval_time: 35m}

  - name: a pod restarts after the longest backoff of Kubernetes
    interval: 30s
    input_series:
      - {series: 'process_start_time_seconds{instance="a"}', values: 0 stale _x9 330 stale _x9 660 stale _x9 990 stale _x9 1320 stale _x9 1650 stale _x9 1980 stale _x9}
      - {series: 'baton_lease_held{instance="a", hub="orders", consumer_group="billing"}', values: 1 stale _x9 1 stale _x9 1 stale _x9 1 stale _x9 1 stale _x9 1 stale _x9 1 stale _x9}
    alert_rule_test:
      - {alertname: BatonInstanceRestarting, eval_time: 21m, exp_alerts: *restarting}
      - {alertname: BatonInstanceRestarting, eval_time: 32m, exp_alerts: *restarting}

  - name: one instance stays impaired through a failed scrape, and another recovers in time
    interval: 30s
    input_series:
      - {series: 'baton_impaired{instance="a", hub="orders", consumer_group="billing"}', values: 1x4 stale 1x8 0x10}
      - {series: 'baton_impaired{instance="b", hub="orders", consumer_group="billing"}', values: 1x5 0x19}
    alert_rule_test:
      - {alertname: BatonInstanceImpaired, eval_time: 4m30s}
      - alertname: BatonInstanceImpaired
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, hub: orders, consumer_group: billing, instance: a}
            exp_annotations:
              summary: "orders/billing: a is impaired, and cannot take its share of the partitions."
              description: It cannot reach the hub, or could read none of its partitions. Run `baton status`, and read its log for the cause.
      - {alertname: BatonInstanceImpaired, eval_time: 9m}

  - name: one group dead-letters events, and another has only an old count and a failed scrape
    interval: 30s
    input_series:
      - {series: 'baton_events_dead_lettered_total{instance="a", hub="orders", consumer_group="billing", partition="0"}', values: 0x39 3x60}
      - {series: 'baton_events_dead_lettered_total{instance="a", hub="orders", consumer_group="billing", partition="1"}', values: 0x100}
      - {series: 'baton_events_dead_lettered_total{instance="b", hub="orders", consumer_group="audit", partition="0"}', values: 5x7 stale 5x91}
    alert_rule_test:
      - {alertname: BatonEventsDeadLettered, eval_time: 19m}
      - alertname: BatonEventsDeadLettered
        eval_time: 20m
        exp_alerts: &deadLettered
          - exp_labels: {severity: warning, hub: orders, consumer_group: billing}
            exp_annotations:
              summary: "orders/billing: events were dead-lettered in the past 15 minutes."
              description: Find out why the handler refused them, and send them again once that is mended. If the handler refuses every event, run `baton suspend`.
      - {alertname: BatonEventsDeadLettered, eval_time: 36m}

  - name: a new pod dead-letters an event before its first scrape
    interval: 30s
    input_series:
      - {series: 'baton_events_dead_lettered_total{instance="a", hub="orders", consumer_group="billing", partition="0"}', values: _x40 1x60}
    alert_rule_test:
      - {alertname: BatonEventsDeadLettered, eval_time: 20m, exp_alerts: *deadLettered}
      - {alertname: BatonEventsDeadLettered, eval_time: 36m}

  - name: a suspension outlasts a deploy, and another group's is lifted in time
    interval: 30s
    input_series:
      - {series: 'baton_partitions_suspended{instance="a", hub="orders", consumer_group="billing"}', values: 1x59 stale}
      - {series: 'baton_partitions_suspended{instance="b", hub="orders", consumer_group="billing"}', values: _x61 0 1x67 0x10}
      - {series: 'baton_partitions_suspended{instance="c", hub="orders", consumer_group="audit"}', values: 1x99 0x40}
    alert_rule_test:
      - {alertname: BatonPartitionsSuspended, eval_time: 59m}
      - alertname: BatonPartitionsSuspended
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: warning, hub: orders, consumer_group: billing}
            exp_annotations:
              summary: "orders/billing: partitions have been suspended for an hour."
              description: Run `baton status` for the reason, and `baton resume` if it has passed. Events expire while they wait.
      - {alertname: BatonPartitionsSuspended, eval_time: 68m}

  - name: a deploy stops one group sharing by load, and another never did
    interval: 30s
    input_series:
      - {series: 'baton_balance_by_load{instance="a", hub="orders", consumer_group="billing"}', values: 1x9 stale}
      - {series: 'baton_balance_by_load{instance="b", hub="orders", consumer_group="billing"}', values: _x10 0x39 1x10}
      - {series: 'baton_balance_by_load{instance="c", hub="orders", consumer_group="audit"}', values: 0x60}
    alert_rule_test:
      - {alertname: BatonNotSharingByLoad, eval_time: 19m}
      - alertname: BatonNotSharingByLoad
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, hub: orders, consumer_group: billing}
            exp_annotations:
              summary: "orders/billing: partitions are no longer shared by load."
              description: Run `baton status`, which names the member that does not ask for it. If the change was meant, silence this for a day.
      - {alertname: BatonNotSharingByLoad, eval_time: 25m}

  - name: nothing fires in a rolling deploy from pod a to pod b
    interval: 30s
    input_series:
      - {series: 'process_start_time_seconds{instance="a"}', values: 0x41 stale}
      - {series: 'process_start_time_seconds{instance="b"}', values: _x40 1190x60}
      - {series: 'baton_lease_held{instance="a", hub="orders", consumer_group="billing"}', values: 1x40 0 stale}
      - {series: 'baton_lease_held{instance="b", hub="orders", consumer_group="billing"}', values: _x40 0 1x59}
      - {series: 'baton_balance_by_load{instance="a", hub="orders", consumer_group="billing"}', values: 1x40 0 stale}
      - {series: 'baton_balance_by_load{instance="b", hub="orders", consumer_group="billing"}', values: _x40 0 0 1x58}
      - {series: 'baton_partitions_unowned{instance="a", hub="orders", consumer_group="billing"}', values: 0x41 stale}
      - {series: 'baton_partitions_unowned{instance="b", hub="orders", consumer_group="billing"}', values: _x40 0x60}
      - {series: 'baton_tenure_ends_total{instance="a", hub="orders", consumer_group="billing", reason="handoff"}', values: 0x40 1 stale}
      - {series: 'baton_tenure_ends_total{instance="a", hub="orders", consumer_group="billing", reason="lost"}', values: 0x41 stale}
      - {series: 'baton_tenure_ends_total{instance="b", hub="orders", consumer_group="billing", reason="lost"}', values: _x40 0x60}
      - {series: 'baton_partition_healthy{instance="a", hub="orders", consumer_group="billing", partition="0"}', values: 1x40 stale}
      - {series: 'baton_partition_healthy{instance="b", hub="orders", consumer_group="billing", partition="0"}', values: _x42 1x58}
      - {series: 'baton_partition_lag_time_seconds{instance="a", hub="orders", consumer_group="billing", partition="0"}', values: 1x40 stale}
      - {series: 'baton_partition_lag_time_seconds{instance="b", hub="orders", consumer_group="billing", partition="0"}', values: _x42 40 1x57}
      - {series: 'baton_partition_last_missed_seconds{instance="a", hub="orders", consumer_group="billing", partition="0"}', values: 0x41 stale}
      - {series: 'baton_partition_last_missed_seconds{instance="b", hub="orders", consumer_group="billing", partition="0"}', values: _x42 0x58}
      - {series: 'baton_impaired{instance="a", hub="orders", consumer_group="billing"}', values: 0x41 stale}
      - {series: 'baton_impaired{instance="b", hub="orders", consumer_group="billing"}', values: _x40 0x60}
      - {series: 'baton_events_dead_lettered_total{instance="a", hub="orders", consumer_group="billing", partition="0"}', values: 0x41 stale}
      - {series: 'baton_events_dead_lettered_total{instance="b", hub="orders", consumer_group="billing", partition="0"}', values: _x42 0x58}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[50m])', eval_time: 50m}
