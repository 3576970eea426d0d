package druid

import (
	"testing"

	"github.com/pgweave/pgweave/e2e/testserver"
)

func TestIngestedRowsAreServed(t *testing.T) {
	c := testserver.Druid(t)
	name := c.Datasource(t, "served")
	c.Ingest(t, testserver.Ingestion{Datasource: name, Rows: `{"__time":"2026-01-01","n":1}` + "\n" + `{"__time":"2026-01-02","n":2}`})
	var reply []struct{ Result struct{ Rows int } }
	query := testserver.JSON{"queryType": "timeseries", "dataSource": name, "intervals": "2026/2027", "granularity": "all",
		"aggregations": []testserver.JSON{{"type": "count", "name": "rows"}}}
	if err := c.Call("POST", c.Broker+"/druid/v2", query, &reply); err != nil || len(reply) != 1 || reply[0].Result.Rows != 2 {
		t.Fatalf("got %v, %v; want 2 rows", reply, err)
	}
}
