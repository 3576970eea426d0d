package deploy_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
	"go.yaml.in/yaml/v3"

	"github.com/pgweave/pgweave/e2e/harness"
	"github.com/pgweave/pgweave/e2e/testserver"
)

const (
	chart      = "../../charts/pgweave"
	everything = "--values=testdata/everything.yaml"
	namespace  = "data"
	core       = "/api/v1/namespaces/" + namespace + "/"
)

type object = map[string]any

func TestTheChartIsSoundAndRefusesWhatCannotWork(t *testing.T) {
	t.Parallel()
	offline := &cluster{dir: t.TempDir(), url: "https://127.0.0.1:1"}
	must(offline.helm("lint", "--strict", chart))
	must(offline.helm("lint", "--strict", chart, everything, "--set=sources.crm.url=postgres://db/crm"))
	for values, want := range map[string]string{
		"replicas=2": "need a shared catalog", "autoscaling.enabled=true": "need a shared catalog",
		"replicas=2,catalog.urlSecret.name=a,catalog.urlSecret.key=b,copies.kind=persistent": "cannot share one claim",
		"sources.crm.url=postgres://u:secret@db/crm":                                         "/sources/crm/url",
		"roles.ann.read={nowhere}":                                                           "not in sources", "replicaCount=2": "replicaCount", "flags.catalog=x": "catalog",
	} {
		if out, err := offline.helm("template", chart, "--set", values); err == nil || !strings.Contains(out, want) {
			t.Errorf("%s: want a refusal with %q, got\n%.500s", values, want, out)
		}
	}
}

func login(t *testing.T, address, user, password, options string) *pgx.Conn {
	return testserver.Connect(t, (&url.URL{Scheme: "postgres", Host: address, User: url.UserPassword(user, password), RawQuery: options}).String())
}

func expect(t *testing.T, conn *pgx.Conn, sql, code string, rows ...string) {
	t.Helper()
	if got := harness.Run(conn.PgConn(), sql, nil, false); got.Code() != code || !slices.Equal(got.Lines(), rows) {
		t.Errorf("%s\n got %s\nwant %s %q", sql, got, code, rows)
	}
}

func TestTheChartInstallsAndItsPodAnswers(t *testing.T) {
	t.Parallel()
	must(harness.Binary())
	c := startCluster(t)
	restricted := object{"pod-security.kubernetes.io/enforce": "restricted"}
	check(c.call("POST", "/api/v1/namespaces", object{"metadata": object{"name": namespace, "labels": restricted}}, nil))
	t.Run("defaults", func(t *testing.T) { installDefaults(t, c) })
	t.Run("everything", func(t *testing.T) { installEverything(t, c) })
}

func installDefaults(t *testing.T, c *cluster) {
	must(c.helm("install", "plain", chart))
	password := string(c.secret("plain-pgweave")["password"])
	must(c.helm("upgrade", "plain", chart, "--set=copies.kind=persistent"))
	_, address := c.run("plain-pgweave", c.path("plain"))
	expect(t, login(t, address, "pgweave", password, "sslmode=require"), "SELECT 1", "", "1")
	check(c.call("GET", core+"persistentvolumeclaims/plain-pgweave-copies", nil, nil))
}

// define stands in for the Prometheus Operator.
func define(c *cluster, kind string) {
	plural := strings.ToLower(kind) + "s"
	schema := object{"openAPIV3Schema": object{"type": "object", "x-kubernetes-preserve-unknown-fields": true}}
	check(c.call("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", object{
		"metadata": object{"name": plural + ".monitoring.coreos.com"},
		"spec": object{
			"group": "monitoring.coreos.com", "scope": "Namespaced", "names": object{"plural": plural, "kind": kind},
			"versions": []object{{"name": "v1", "served": true, "storage": true, "schema": schema}},
		},
	}, nil))
	check(c.server.Await(func(context.Context) error {
		return c.call("GET", "/apis/monitoring.coreos.com/v1/"+plural, nil, nil)
	}))
}

func installEverything(t *testing.T, c *cluster) {
	define(c, "ServiceMonitor")
	define(c, "PrometheusRule")
	source := testserver.Postgres(t)
	must(testserver.Connect(t, source).Exec(t.Context(), "CREATE TABLE t AS SELECT 7 AS n"))
	bare := must(url.Parse(source))
	password, _ := bare.User.Password()
	bare.User = nil
	const anns = "it's $(HOME)"
	check(c.call("POST", core+"secrets", object{"metadata": object{"name": "given"}, "stringData": object{
		"catalog": testserver.Postgres(t), "crm-password": password, "vault-url": source, "ann": anns,
		"tls.crt": string(must(os.ReadFile(c.path("server.crt")))), "tls.key": string(must(os.ReadFile(c.path("server.key")))),
	}}, nil))
	values := []string{"pgweave", chart, everything, "--set-literal=sources.crm.url=" + bare.String()}
	must(c.helm(append([]string{"install"}, values...)...))
	for group, kind := range map[string]string{
		"autoscaling/v2": "horizontalpodautoscalers", "policy/v1": "poddisruptionbudgets",
		"networking.k8s.io/v1": "networkpolicies", "monitoring.coreos.com/v1": "servicemonitors",
	} {
		check(c.call("GET", fmt.Sprintf("/apis/%s/namespaces/%s/%s/pgweave", group, namespace, kind), nil, nil))
	}

	first, address := c.run("pgweave", c.path("first"))
	verified := "sslmode=verify-full&sslrootcert=" + c.path("server.crt")
	ann := login(t, address, "ann@example.com", anns, verified)
	check(first.Await(func(context.Context) error { return harness.Run(ann.PgConn(), "TABLE answer", nil, false).Err }))
	expect(t, ann, "TABLE answer UNION ALL TABLE vault.t ORDER BY 1", "", "7", "42")
	expect(t, ann, "UPDATE crm.t SET n = 8", "")
	expect(t, ann, "SELECT has_table_privilege('vault.t', 'UPDATE'), has_schema_privilege('team', 'crm', 'USAGE')", "", "f|f")
	if out := helmTest(c, address); !strings.Contains(out, "vault") {
		t.Errorf("helm test printed\n%s", out)
	}

	// What an upgrade leaves out is revoked.
	must(c.helm(append(append([]string{"upgrade"}, values...), `--set-json=roles.ann@example\.com.read=["crm"],roles.ann@example\.com.write=[]`)...))
	second, address := c.run("pgweave", c.path("second"))
	if first.StopWith(syscall.SIGTERM); !strings.Contains(first.Log(), "draining") {
		t.Errorf("SIGTERM did not drain:\n%s", first.LogTail())
	}
	ann = login(t, address, "ann@example.com", anns, verified)
	check(second.Await(func(context.Context) error {
		if got := harness.Run(ann.PgConn(), "TABLE vault.t", nil, false); got.Code() != "42501" {
			return fmt.Errorf("a revoked source gives %s", got)
		}
		return nil
	}))
	expect(t, ann, "TABLE crm.t", "", "8")
	expect(t, ann, "DELETE FROM crm.t", "42501")
}

// helmTest runs the command of the chart's test pod.
func helmTest(c *cluster, address string) string {
	var pod struct{ Spec object }
	check(yaml.Unmarshal([]byte(must(c.helm("get", "hooks", "pgweave"))), &pod))
	c.admit(pod.Spec)
	var spec podSpec
	check(json.Unmarshal(must(json.Marshal(pod.Spec)), &spec))
	host, port, _ := net.SplitHostPort(address)
	psql := exec.Command(must(testserver.Program("postgres17", "psql")), spec.Containers[0].Args...)
	psql.Env = append(c.environment(spec.Containers[0]), "PGHOST="+host, "PGPORT="+port)
	out, err := psql.CombinedOutput()
	return fmt.Sprint(string(out), err)
}
