# A fleet of `baton consume` that posts a hub's events to an HTTP service.
# Change the image, the names and POST_URL, and then:
#
#   kubectl create secret generic orders --from-file=eventhub --from-file=storage
#   kubectl apply -f kubernetes.yaml
#
# Each of the two files holds a connection string. A worker built on package service
# reads the same variables and serves the same paths: give its image, and drop args and POST_URL.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: orders
spec:
  # There is no replicas field, so that applying this file does not undo `kubectl scale` or
  # keda.yaml. It starts with one. Replicas beyond the number of partitions are standbys.
  strategy:
    # The new pod joins first, so the old one always has a peer to hand its partitions to.
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  # A new pod is ready at once, before it has had a chance to fail. A rolling update goes on only
  # when the pod has stayed ready this long, so it stops at a version that fails on its events,
  # and also at an event that both versions fail on. A standby, or a pod whose partitions are
  # quiet, proves nothing: it stays ready, and the update goes on.
  minReadySeconds: 60
  selector:
    matchLabels: {app: orders}
  template:
    metadata:
      labels: {app: orders}
      annotations:
        # These need a scrape job that looks for them. With the Prometheus Operator,
        # point a PodMonitor at the port named monitoring instead.
        prometheus.io/scrape: "true"
        prometheus.io/port: "8080"
        prometheus.io/path: /metrics
    spec:
      # A stop usually takes a second or two. At worst it waits for peers (a lease and the drain
      # timeout), then for work in hand (the drain timeout again), and then for the store: about
      # 60 s by default. A pod that is killed sooner loses nothing, but its events repeat.
      terminationGracePeriodSeconds: 75
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: YOUR-IMAGE # built from the Dockerfile
          # Without --post, the events would go to the pod's log and count as processed.
          args: [consume, --post, $(POST_URL)]
          env:
            - {name: POST_URL, value: "http://billing/events"}
            - {name: EVENTHUB_NAME, value: orders}
            - {name: EVENTHUB_CONSUMER_GROUP, value: billing}
            - {name: CHECKPOINTSTORE_STORAGE_CONTAINER_NAME, value: orders-billing}
            - {name: BATON_LISTEN, value: ":8080"}
            - {name: BATON_LOG_FORMAT, value: json}
            - name: EVENTHUB_CONNECTION_STRING
              valueFrom:
                secretKeyRef: {name: orders, key: eventhub}
            - name: CHECKPOINTSTORE_STORAGE_CONNECTION_STRING
              valueFrom:
                secretKeyRef: {name: orders, key: storage}
          ports:
            - {name: monitoring, containerPort: 8080}
          # This fails only where a restart could help, as when the processor has failed or is
          # stuck. It passes while the hub or the store is down.
          livenessProbe:
            httpGet: {path: /livez, port: monitoring}
            timeoutSeconds: 5
          # This fails without a valid lease, or with an unhealthy partition. A stalled partition
          # takes 30 s to count as unhealthy, and the probe must notice within minReadySeconds.
          readinessProbe:
            httpGet: {path: /readyz, port: monitoring}
            periodSeconds: 5
            failureThreshold: 2
            timeoutSeconds: 5
          resources:
            # Allow 100 MB and four times the memory budget, which is 96 MiB by default: an event
            # in hand is held twice, and Go lets the heap grow to twice what is live.
            requests: {cpu: 100m, memory: 512Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
