package files

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/pgweave/pgweave/e2e/faults"
	"github.com/pgweave/pgweave/e2e/harness"
	"github.com/pgweave/pgweave/e2e/testserver"
)

func TestFaults(t *testing.T) {
	t.Parallel()
	for _, format := range []string{"parquet", "csv", "jsonl"} {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			const rows = 20000
			bucket := testserver.S3(t)
			siteAt(t, bucket.URL()).exec(fmt.Sprintf(
				"CREATE TABLE t WITH (format = '%s') AS SELECT n::bigint AS id, 'row ' || md5(n::text) AS pad FROM generate_series(1, %d) n", format, rows))
			w := harness.New(t)
			s := faults.Subject{
				Proxy: w.Proxy, Cable: harness.NewCable(t, strings.TrimPrefix(bucket.Endpoint, "http://")), Goroutines: w.Proxy.Metric(t, "go_goroutines"),
				Server: "lake", Table: "t", Rows: rows,
			}
			address := strings.Replace(bucket.URL(), url.QueryEscape(bucket.Endpoint), url.QueryEscape("http://"+s.Cable.Address), 1)
			w.Exec(w.Ours, fmt.Sprintf("CREATE SERVER lake FOREIGN DATA WRAPPER files OPTIONS (url '%s')", address))
			w.Exec(w.Ours, fmt.Sprintf("CREATE FOREIGN TABLE t (id bigint, pad text) SERVER lake OPTIONS (path 't', format '%s')", format))
			faults.Run(t, s)
		})
	}
}
