package operations_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/pgweave/pgweave/e2e/harness"
	"github.com/pgweave/pgweave/e2e/testserver"
)

func projectFile(t *testing.T, name string) (path, text string) {
	root, err := harness.Root()
	check(t, err)
	path = filepath.Join(root, name)
	data, err := os.ReadFile(path)
	check(t, err)
	return path, string(data)
}

func TestMetricsCountTheWork(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.Load(harness.Postgres, "CREATE TABLE t AS SELECT generate_series(1::bigint, 1000) AS id")
	counts := func(sql string, growth map[string]int) {
		t.Helper()
		for series := range growth {
			growth[series] += w.Proxy.Metric(t, series)
		}
		run(w.Ours.PgConn(), sql)
		for series, want := range growth {
			if got := w.Proxy.Metric(t, series); got != want {
				t.Errorf("%s: %s is %d, not %d", sql, series, got, want)
			}
		}
	}
	const rows, pushed, split = `pgweave_source_rows_total{server="postgres"}`, `pgweave_queries_total{work="pushed"}`, `pgweave_queries_total{work="split"}`
	w.Check("TABLE t")
	w.Proxy.AwaitMetric(t, `pgweave_source_bytes_total{server="postgres"}`, 8*w.Proxy.Metric(t, rows), 20*w.Proxy.Metric(t, rows))
	counts("SELECT count(*) FROM t", map[string]int{rows: 1, pushed: 1, split: 0, "pgweave_statement_duration_seconds_count": 1})
	counts("SELECT max(id + random()) FROM t", map[string]int{rows: 1000, pushed: 0, split: 1, "pgweave_rows_sent_total": 1})
	counts("SELECT 1", map[string]int{rows: 0, `pgweave_queries_total{work="local"}`: 1})
	run(w.Ours.PgConn(), "SELEC")
	counts("TABLE absent", map[string]int{`pgweave_errors_by_class_total{class="42"}`: 1})

	_, page := w.Proxy.Get(t, "/metrics")
	_, manual := projectFile(t, "docs/operations.md")
	for _, served := range regexp.MustCompile(`# TYPE (pgweave_\w+)`).FindAllStringSubmatch(page, -1) {
		if !strings.Contains(manual, "`"+served[1]+"`") {
			t.Errorf("docs/operations.md lacks %s", served[1])
		}
	}
}

// prometheus is the address of a server.
type prometheus string

func startPrometheus(t *testing.T, target, rules string) prometheus {
	program, err := testserver.Program("prometheus", "prometheus")
	check(t, err)
	port, err := testserver.FreePort()
	check(t, err)
	dir, address := t.TempDir(), fmt.Sprint("127.0.0.1:", port)
	config := filepath.Join(dir, "prometheus.yaml")
	check(t, os.WriteFile(config, fmt.Appendf(nil, `{global: {scrape_interval: 1s, evaluation_interval: 1s}, rule_files: [%q],
  scrape_configs: [{job_name: any, static_configs: [{targets: [%q]}]}]}`, rules, target), 0o600))
	process, err := testserver.Start(exec.Command(program, "--config.file", config, "--storage.tsdb.path", dir, "--web.listen-address", address), syscall.SIGKILL)
	check(t, err)
	t.Cleanup(process.Stop)
	check(t, process.Await(func(context.Context) error {
		_, err := prometheus(address).query("up")
		return err
	}))
	return prometheus(address)
}

// query counts the series that an expression gives.
func (p prometheus) query(expression string) (int, error) {
	response, err := http.PostForm("http://"+string(p)+"/api/v1/query", url.Values{"query": {expression}})
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	var answer struct {
		Error string
		Data  struct{ Result []any }
	}
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil || answer.Error != "" {
		return 0, fmt.Errorf("%s: %s: %w", expression, answer.Error, err)
	}
	return len(answer.Data.Result), nil
}

func (p prometheus) await(t *testing.T, expression string, least, most int) {
	t.Helper()
	harness.Await(t, expression, func() int {
		series, err := p.query(expression)
		check(t, err)
		return series
	}, least, most)
}

func TestDashboardAndAlerts(t *testing.T) {
	t.Parallel()
	w := harness.New(t, "--max-connections", "2")
	w.Native(harness.Postgres, "CREATE VIEW t AS SELECT 1 AS n; CREATE VIEW broken AS SELECT 1 / (random() * 0)::int AS n")
	expect(t, w.Ours.PgConn(), "TABLE t", "", "1")
	path, rules := projectFile(t, "charts/pgweave/files/alerts.yaml")
	p := startPrometheus(t, w.Proxy.HTTP, path)

	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	_, text := projectFile(t, "charts/pgweave/files/dashboard.json")
	check(t, json.Unmarshal([]byte(text), &dashboard))
	variables := strings.NewReplacer("$instance", w.Proxy.HTTP, "$__rate_interval", "5m")
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			p.await(t, variables.Replace(target.Expr), 1, many)
		}
	}
	// Without its threshold, each rule must find series whose labels match.
	conditions := regexp.MustCompile(`(?m)expr: (.*) > [\d.]+$`).FindAllStringSubmatch(rules, -1)
	if len(dashboard.Panels) == 0 || len(conditions) != strings.Count(rules, "alert:")-1 {
		t.Fatalf("found %d panels and %d conditions", len(dashboard.Panels), len(conditions))
	}
	for _, condition := range conditions {
		p.await(t, condition[1], 1, many)
	}
	p.await(t, `ALERTS{alertname!="PgweaveDown"}`, 0, 0)

	expect(t, connect(t, w.Proxy), "TABLE broken", "22012")
	p.await(t, `ALERTS{alertname="PgweaveSourceFailing",server="postgres"}`, 1, 1)
	p.await(t, `ALERTS{alertname="PgweaveConnectionsNearLimit"}`, 1, 1)
	w.Proxy.Stop()
	p.await(t, `ALERTS{alertname="PgweaveDown"}`, 1, 1)
}

func TestSlowQueryLog(t *testing.T) {
	t.Parallel()
	binary, err := harness.Binary()
	check(t, err)
	cmd := exec.Command(binary, "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0", "--data-dir", t.TempDir(), "--log-format", "json", "--slow-query", "1ms")
	cmd.Env = append(os.Environ(), "PGWEAVE_PASSWORD=secret")
	process, err := testserver.Start(cmd, syscall.SIGKILL)
	check(t, err)
	defer process.Stop()
	type entry struct {
		Msg, Listen, User, Query, Tag, SQLState string
		Seconds                                 float64
	}
	entries := func(message string) (all []entry) {
		for line := range strings.Lines(process.Log()) {
			var e entry
			if err := json.Unmarshal([]byte(line), &e); err != nil && strings.HasSuffix(line, "\n") {
				t.Fatalf("%s: %v", line, err)
			} else if e.Msg == message {
				all = append(all, e)
			}
		}
		return all
	}
	harness.Await(t, "ready lines", func() int { return len(entries("ready")) }, 1, 1)
	conn := connect(t, &harness.Proxy{Address: entries("ready")[0].Listen, Password: "secret"})
	const slow = "SELECT pg_sleep(0.02)\n-- \"two\" lines"
	run(conn, slow)
	check(t, conn.Exec(t.Context(), "SELECT pg_sleep(0.02); CREATE ROLE ann PASSWORD 'hunter2'").Close())
	run(conn, "SET statement_timeout = 200")
	run(conn, "SELECT pg_sleep(600)")
	logged := entries("slow query")
	if !slices.ContainsFunc(logged, func(e entry) bool {
		return e.Query == slow && e.User == "pgweave" && e.Tag == "SELECT 1" && e.Seconds >= 0.02
	}) ||
		!slices.ContainsFunc(logged, func(e entry) bool { return e.SQLState == "57014" }) || strings.Contains(process.Log(), "hunter2") {
		t.Error(process.Log())
	}
}
