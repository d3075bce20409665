# Scales the Deployment of kubernetes.yaml by its lag. The cluster must have KEDA.
#
# The lag of a held or suspended partition counts too. It scales the fleet up to no use, as far
# as maxReplicaCount, until the partition is mended or resumed.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: orders
spec:
  scaleTargetRef: {name: orders}
  # Only a running instance reports metrics, so at zero the alerts would be blind.
  minReplicaCount: 1
  # Set this to the number of partitions. Any more would be standbys.
  maxReplicaCount: 32
  triggers:
    - type: azure-eventhub
      metadata:
        connectionFromEnv: EVENTHUB_CONNECTION_STRING
        eventHubNameFromEnv: EVENTHUB_NAME
        storageConnectionFromEnv: CHECKPOINTSTORE_STORAGE_CONNECTION_STRING
        # KEDA looks for checkpoints under the group's name in lower case.
        # `baton status` warns if they are stored under another spelling.
        consumerGroup: billing
        blobContainer: orders-billing
        checkpointStrategy: blobMetadata
        # KEDA measures lag from the checkpoints, which trail the work by up to 5 s.
        # Keep this above the number of events that one replica handles in that time.
        unprocessedEventThreshold: "5000"

    # With checkpoints in PostgreSQL, that scaler finds none and takes the whole hub for lag.
    # Use this one in its place:
    #
    # - type: prometheus
    #   metadata:
    #     serverAddress: http://prometheus:9090
    #     query: sum(max by (partition) (baton_partition_lag{hub="orders", consumer_group="billing"}))
    #     threshold: "5000"
    #     # Otherwise KEDA takes missing metrics for no lag, and scales the fleet down.
    #     ignoreNullValues: "false"
