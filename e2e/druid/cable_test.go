package druid

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pgweave/pgweave/e2e/faults"
	"github.com/pgweave/pgweave/e2e/harness"
	"github.com/pgweave/pgweave/e2e/testserver"
)

func TestFaults(t *testing.T) {
	t.Parallel()
	c := testserver.Druid(t)
	name := c.Datasource(t, "cable")
	const rows = 25000 // more than one batch of the broker's
	var lines strings.Builder
	for id := 1; id <= rows; id++ {
		fmt.Fprintf(&lines, `{"__time":%d,"id":%d,"pad":"row %[2]d"}`+"\n", 1767225600000+id*10000, id)
	}
	c.Ingest(t, testserver.Ingestion{Datasource: name, Rows: lines.String(), Dimensions: []any{testserver.JSON{"name": "id", "type": "long"}, "pad"}})
	w := harness.New(t)
	s := faults.Subject{
		Proxy: w.Proxy, Cable: harness.NewCable(t, strings.TrimPrefix(c.Broker, "http://")), Goroutines: w.Proxy.Metric(t, "go_goroutines"),
		Server: "web", Table: "t", Rows: rows, Setup: "SET pgweave.druid_read = broker",
	}
	// With so few connections, one that a fault kept from the pool would soon stop the queries.
	w.Exec(w.Ours, fmt.Sprintf(`CREATE SERVER web FOREIGN DATA WRAPPER druid OPTIONS (url 'druid://%s', max_connections '3');
		CREATE FOREIGN TABLE t (id bigint, pad text) SERVER web OPTIONS (table '%s')`, s.Cable.Address, name))
	faults.Run(t, s)
}
