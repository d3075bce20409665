package testrig

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// requirePrometheus names the variable that turns a skip for want of Prometheus into a failure.
const requirePrometheus = "BATON_REQUIRE_PROMETHEUS"

const prometheusConfig = `global: {scrape_interval: 500ms, evaluation_interval: 500ms}
rule_files: [%q]
scrape_configs:
  - job_name: baton
    file_sd_configs: [{files: [targets.json], refresh_interval: 1s}]
`

var prometheusListening = regexp.MustCompile(`msg="Listening on".* address=(127\.0\.0\.1:\d+)`)

func prometheusProgram(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil && os.Getenv(requirePrometheus) == "" {
		skip(t, "prometheus and promtool, such as Debian's package prometheus", err)
	}
	Check(t, err)
	return path
}

// Promtool returns the path of promtool, and skips the test if it is not installed.
func Promtool(t testing.TB) string {
	t.Helper()
	return prometheusProgram(t, "promtool")
}

// Prometheus is a server on loopback that scrapes, and evaluates its rules, twice a second.
type Prometheus struct {
	t            testing.TB
	dir, address string
}

// OwnPrometheus returns a server with the rules of a file, and no targets yet. It skips
// the test if none is installed.
func OwnPrometheus(t testing.TB, rules string) *Prometheus {
	t.Helper()
	program := prometheusProgram(t, "prometheus")
	p := &Prometheus{t: t, dir: t.TempDir()}
	rules, err := filepath.Abs(rules)
	Check(t, err)
	Check(t, os.WriteFile(filepath.Join(p.dir, "config.yml"), fmt.Appendf(nil, prometheusConfig, rules), 0o644))
	log, err := os.Create(filepath.Join(p.dir, "log"))
	Check(t, err)
	defer func() { _ = log.Close() }() // the server has its own copy

	cmd := exec.Command("sh", "-c", supervise, "KILL", program,
		"--config.file=config.yml", "--storage.tsdb.path=data", "--web.listen-address=127.0.0.1:0")
	cmd.Dir, cmd.Stderr = p.dir, log
	input, err := cmd.StdinPipe()
	Check(t, err)
	Check(t, cmd.Start())
	t.Cleanup(func() {
		_ = input.Close()
		_ = cmd.Wait() // reports the kill
	})
	Await(t, func() error {
		said, err := os.ReadFile(log.Name())
		Check(t, err)
		match := prometheusListening.FindSubmatch(said)
		if match == nil {
			return fmt.Errorf("prometheus does not listen:\n%s", said)
		}
		p.address = string(match[1])
		_, err = p.Query("vector(1)")
		return err
	})
	return p
}

// Scrape replaces the server's targets. It takes some seconds to notice.
func (p *Prometheus) Scrape(addresses ...string) {
	p.t.Helper()
	targets, err := json.Marshal([]map[string][]string{{"targets": addresses}})
	Check(p.t, err)
	whole := filepath.Join(p.dir, "targets.new") // so that the server never reads half a file
	Check(p.t, os.WriteFile(whole, targets, 0o644))
	Check(p.t, os.Rename(whole, filepath.Join(p.dir, "targets.json")))
}

// Sample is the present value of one series.
type Sample struct {
	Labels map[string]string
	Value  float64
}

// Query evaluates an expression that gives a vector.
func (p *Prometheus) Query(expression string) ([]Sample, error) {
	resp, err := http.PostForm("http://"+p.address+"/api/v1/query", url.Values{"query": {expression}})
	if err != nil {
		return nil, err
	}
	defer func() { _ = resp.Body.Close() }()
	var reply struct {
		Error string
		Data  struct {
			Result []struct {
				Metric map[string]string
				Value  [2]json.RawMessage // the time, and the value as a string
			}
		}
	}
	if err := json.NewDecoder(resp.Body).Decode(&reply); err != nil {
		return nil, fmt.Errorf("%s: %s: %w", expression, resp.Status, err)
	}
	if reply.Error != "" {
		return nil, fmt.Errorf("%s: %s", expression, reply.Error)
	}
	var samples []Sample
	for _, series := range reply.Data.Result {
		value, err := strconv.ParseFloat(strings.Trim(string(series.Value[1]), `"`), 64)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", expression, err)
		}
		samples = append(samples, Sample{series.Metric, value})
	}
	return samples, nil
}
