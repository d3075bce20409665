# Prometheus alert rules for Baton. List this file under rule_files, or put its groups in the
# spec of a PrometheusRule. They assume a scrape at least every 30 s.
#
# A fleet is known by its hub and consumer group, and not by its pods, which come and go. If two
# fleets in one Prometheus share both names, add a label that tells them apart to each "by".
#
# Many rules look back a minute or two, so that a failed scrape or a change of owner does not
# start their wait again. Keep "for" longer than that, or a pod's last sample could fire them.
groups:
  - name: baton
    rules:
      # The time of a partition's latest loss is stored in its checkpoint, so this fires even if the
      # process that found the loss was never scraped. It is 0 if there has been none.
      - alert: BatonEventsMissed
        expr: time() - (max by (hub, consumer_group, partition) (max_over_time(baton_partition_last_missed_seconds[15m])) > 0) < 15 * 60
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.hub }}/{{ $labels.consumer_group }}: events of partition {{ $labels.partition }} expired unread."
          description: Find the sequence numbers in the log, under "events expired". Recover those events from their source, and find out why the group was behind.

      # Retention can be as short as an hour. Raise the threshold to half of your hub's.
      # The lag stays at its last value while the hub is down, so this does not report an outage.
      - alert: BatonPartitionBehind
        expr: max by (hub, consumer_group, partition) (max_over_time(baton_partition_lag_time_seconds[1m])) > 30 * 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.hub }}/{{ $labels.consumer_group }}: partition {{ $labels.partition }} is {{ $value | humanizeDuration }} behind."
          description: Run `baton status`. Mend or resume the partition, add capacity, or lengthen the hub's retention before the events expire. The figure is only an upper bound for a suspended partition, and while the hub is down it stays at its last value.

      # This goes by the share of healthy samples, under any owner, so that a partition which fails
      # briefly and often but keeps up does not fire it. It takes about five minutes of trouble.
      - alert: BatonPartitionUnhealthy
        expr: |
          sum by (hub, consumer_group, partition) (sum_over_time(baton_partition_healthy[3m]))
          /
          sum by (hub, consumer_group, partition) (count_over_time(baton_partition_healthy[3m]))
          < 0.25
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.hub }}/{{ $labels.consumer_group }}: partition {{ $labels.partition }} is unhealthy."
          description: Run `baton status`, which gives the cause and the command for it. The owner's log has the whole error.

      - alert: BatonPartitionsUnowned
        expr: max by (hub, consumer_group) (last_over_time(baton_partitions_unowned[1m])) > 0
        for: 90s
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

      - alert: BatonFleetHasNoLease
        expr: max by (hub, consumer_group) (last_over_time(baton_lease_held[2m])) == 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.hub }}/{{ $labels.consumer_group }}: no instance has a valid lease, so nothing is read."
          description: Check the checkpoint store and the hub, since an instance that cannot reach the hub as it starts takes no lease either. The logs have the error.

      # Kubernetes waits up to 5 minutes between restarts, so a shorter window would lose the loop.
      # This sees only processes that live to be scraped, and that keep their instance label.
      - alert: BatonInstanceRestarting
        expr: |
          group by (hub, consumer_group, instance) (
            last_over_time(baton_lease_held[30m])
            and on (job, instance)
            changes(process_start_time_seconds[30m]) >= 3
          )
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.hub }}/{{ $labels.consumer_group }}: {{ $labels.instance }} keeps restarting."
          description: Read the end of the previous process's log, and check whether it was killed for its memory or by the liveness probe.

      - alert: BatonLeaseNotHeld
        expr: min by (hub, consumer_group, instance) (last_over_time(baton_lease_held[2m])) == 0
        for: 3m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.hub }}/{{ $labels.consumer_group }}: {{ $labels.instance }} has no valid lease, and delivers nothing."
          description: Check that this instance can reach the checkpoint store and the hub, and has rights to both. Its log has the error.

      - alert: BatonInstanceImpaired
        expr: max by (hub, consumer_group, instance) (max_over_time(baton_impaired[1m])) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.hub }}/{{ $labels.consumer_group }}: {{ $labels.instance }} is impaired, and cannot take its share of the partitions."
          description: It cannot reach the hub, or could read none of its partitions. Run `baton status`, and read its log for the cause.

      # The second half finds a count that was above zero at its first scrape, as when a new
      # pod gives up the event that held its partition. increase() sees no rise in that.
      - alert: BatonEventsDeadLettered
        expr: |
          group by (hub, consumer_group) (
            increase(baton_events_dead_lettered_total[15m]) > 0
            or
            (baton_events_dead_lettered_total > 0 unless last_over_time(baton_events_dead_lettered_total[1h] offset 15m))
          )
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.hub }}/{{ $labels.consumer_group }}: events were dead-lettered in the past 15 minutes."
          description: Find out why the handler refused them, and send them again once that is mended. If the handler refuses every event, run `baton suspend`.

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
