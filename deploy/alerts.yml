# Prometheus alert rules for Baton. List this file under rule_files, or put its groups in the
# spec of a PrometheusRule. They assume a scrape at least every 30 s.
#
# A fleet is known by its hub and consumer group, and not by its pods, which come and go. If two
# fleets in one Prometheus share both names, add a label that tells them apart to each "by".
groups:
  - name: baton
    rules:
      # increase() is not enough here. Events often expire while the fleet is down, and the next
      # process counts them as it starts, so Prometheus may never see its counter rise.
      # The first half finds a count that is new, or is not what it was 15 minutes ago.
      # The second finds any count in a process younger than that, which may have the same
      # labels as the process before it, and even the same count.
      # A Prometheus with no history of the past hour reports old losses once more.
      - alert: BatonEventsMissed
        expr: |
          group by (hub, consumer_group, partition) (
            (
              max_over_time(baton_events_missed_total[15m]) > 0
              unless
              max_over_time(baton_events_missed_total[15m]) == last_over_time(baton_events_missed_total[1h] offset 15m)
            )
            or
            (baton_events_missed_total > 0 and on (job, instance) time() - process_start_time_seconds < 15 * 60)
          )
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.hub }}/{{ $labels.consumer_group }}: events of partition {{ $labels.partition }} expired unread."
          description: Find the sequence numbers in the log, under "events expired". Recover those events from their source, and find out why the group was behind.

      # Retention can be as short as an hour. Raise the threshold to half of your hub's.
      - alert: BatonPartitionBehind
        expr: max by (hub, consumer_group, partition) (max_over_time(baton_partition_lag_time_seconds[1m])) > 30 * 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.hub }}/{{ $labels.consumer_group }}: partition {{ $labels.partition }} is {{ $value | humanizeDuration }} behind."
          description: Run `baton status`. Mend or resume the partition, add capacity, or lengthen the hub's retention before the events expire.

      # This fires after about two minutes of trouble. Looking back a minute keeps a change of
      # owner from starting the wait again, here and in the other rules that look back briefly.
      - alert: BatonPartitionUnhealthy
        expr: min by (hub, consumer_group, partition) (min_over_time(baton_partition_healthy[1m])) == 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.hub }}/{{ $labels.consumer_group }}: partition {{ $labels.partition }} is unhealthy."
          description: Run `baton status`, which gives the cause and the command for it. The owner's log has the whole error.

      - alert: BatonPartitionsUnowned
        expr: max by (hub, consumer_group) (baton_partitions_unowned) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.hub }}/{{ $labels.consumer_group }}: no live member owns {{ $value }} of the partitions."
          description: Run `baton status`, and read the logs of the members that it shows as impaired or joining.

      # This knows a fleet for a day after its last report. Leave out, by its labels,
      # a group that is meant to stop, such as a job with --until.
      - alert: BatonFleetAbsent
        expr: |
          group by (hub, consumer_group) (last_over_time(baton_lease_held[1d]))
          unless
          group by (hub, consumer_group) (baton_lease_held)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.hub }}/{{ $labels.consumer_group }}: no instance reports."
          description: Check that the workers run and that Prometheus can scrape them. If the fleet was retired, silence this for a day.

      - alert: BatonLeaseNotHeld
        expr: min by (hub, consumer_group, instance) (baton_lease_held) == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.hub }}/{{ $labels.consumer_group }}: {{ $labels.instance }} has no valid lease, and delivers nothing."
          description: Check the checkpoint store, and this instance's network and rights. Its log has the store's error.

      - alert: BatonOwnershipLost
        expr: sum by (hub, consumer_group, instance) (increase(baton_tenure_ends_total{reason="lost"}[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.hub }}/{{ $labels.consumer_group }}: {{ $labels.instance }} lost a partition without a handoff, so events may have been repeated."
          description: Find out whether the instance froze, was starved of CPU or was cut off from the checkpoint store.

      - alert: BatonPartitionsSuspended
        expr: max by (hub, consumer_group) (max_over_time(baton_partitions_suspended[2m])) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.hub }}/{{ $labels.consumer_group }}: partitions have been suspended for an hour."
          description: Run `baton status` for the reason, and `baton resume` if it has passed. Events expire while they wait.

      # No metric says that a fleet is meant to share by load, so this goes by the past day.
      - alert: BatonNotSharingByLoad
        expr: |
          max by (hub, consumer_group) (baton_balance_by_load) == 0
          and
          max by (hub, consumer_group) (max_over_time(baton_balance_by_load[1d])) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.hub }}/{{ $labels.consumer_group }}: partitions are no longer shared by load."
          description: Run `baton status`, which names the member that does not ask for it. If the change was meant, silence this for a day.
