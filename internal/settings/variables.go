package settings

// Variable is a setting that the environment gives, and that a flag of the command overrides.
type Variable struct {
	Name, Flag string
	// Usage and Choices are for the flag's help and completion.
	Usage   string
	Choices []string
	Value   *string
}

// Environment reads a variable, as os.Getenv does.
type Environment func(name string) string

// Get returns a variable without what pasting has added to it.
func (env Environment) Get(name string) string { return Unpaste(env(name)) }

// Read sets the variables' values.
func (env Environment) Read(variables ...Variable) {
	for _, v := range variables {
		*v.Value = Clean(v.Flag, env(v.Name))
	}
}

// Variables are those that name an event hub, without a consumer group.
func (h *Hub) Variables() []Variable {
	return []Variable{
		{"EVENTHUB_CONNECTION_STRING", "connection-string", "Event Hubs connection string", nil, &h.ConnectionString},
		{"EVENTHUB_NAMESPACE", "namespace", "namespace's `host`, to sign in with an Azure identity", nil, &h.Namespace},
		{"EVENTHUB_NAME", "hub", "event hub's `name`", nil, &h.Name},
		{"EVENTHUB_TRANSPORT", "transport", "`protocol` to the hub: amqp, or websockets for port 443 and HTTPS_PROXY", []string{"amqp", "websockets"}, &h.Transport},
	}
}

// Group names a consumer group and its checkpoint store.
type Group struct {
	Hub         Hub
	Storage     Storage
	PostgresURL string
}

// Variables are those that name the group and its store.
func (g *Group) Variables() []Variable {
	return append(g.Hub.Variables(), []Variable{
		{"EVENTHUB_CONSUMER_GROUP", "consumer-group", "consumer group's `name`, if not $Default", nil, &g.Hub.ConsumerGroup},
		{"CHECKPOINTSTORE_STORAGE_CONNECTION_STRING", "storage-connection-string", "storage account's connection string", nil, &g.Storage.ConnectionString},
		{"CHECKPOINTSTORE_STORAGE_ENDPOINT", "storage-endpoint", "Blob service's `URL`, with a SAS or to sign in with an Azure identity", nil, &g.Storage.Endpoint},
		{"CHECKPOINTSTORE_STORAGE_CONTAINER_NAME", "container", "checkpoint container's `name`", nil, &g.Storage.Container},
		{"CHECKPOINTSTORE_POSTGRES_URL", "postgres-url", "PostgreSQL database's `URL`, in place of a container", nil, &g.PostgresURL},
	}...)
}

// Reporting says how a worker shows what it is doing.
type Reporting struct{ Listen, LogLevel, LogFormat string }

// Variables are those of the probes, the metrics and the log.
func (r *Reporting) Variables() []Variable {
	return []Variable{
		{"BATON_LISTEN", "listen", "serve /healthz, /livez, /readyz and /metrics at `address`, such as :8080", nil, &r.Listen},
		{"BATON_LOG_LEVEL", "log-level", "least `level` to log: debug, info (default), warn or error", []string{"debug", "info", "warn", "error"}, &r.LogLevel},
		{"BATON_LOG_FORMAT", "log-format", "`format` of the logs: text (default) or json", []string{"text", "json"}, &r.LogFormat},
	}
}
