// Package deploy has no code. Its directory has the files for running Baton in production:
// kubernetes.yaml, keda.yaml, the Prometheus rules in alerts.yml and the Grafana dashboard
// in dashboard.json. Its tests hold them, and the Dockerfile, to what the command does.
package deploy
