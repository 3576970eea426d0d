package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/pgweave/pgweave/e2e/harness"
	"github.com/pgweave/pgweave/e2e/testserver"
)

// wideData is orders with 24 columns, most with NULLs, a multi-value dimension and a nested one, in daily segments.
func wideData() druidData {
	columns := []string{
		"'s' || hash(i, 1) % 400 AS shop", "'c' || hash(i, 2) % 300000 AS customer",
		"list_transform(range((hash(i, 3) % 4)::int), lambda k: 't' || (k * 10 + hash(i, k) % 10)) AS tags",
		"CASE WHEN hash(i, 4) % 5 > 0 THEN {'os': ['a', 'b', 'c'][(1 + hash(i, 5) % 3)::int], 'screen': {'w': (hash(i, 6) % 20 * 100)::int}} END AS client",
	}
	dimensions := slices.Concat([]any{"shop", "customer", "tags"}, typed("json", "client"))
	for n := range 19 {
		kind := []string{"string", "long", "double"}[n%3]
		name, value := fmt.Sprint(kind[:1], n/3), fmt.Sprintf("(hash(i, %d) %% %d)::bigint", 10+n, 10<<(n/3*2))
		value = []string{"'v' || " + value, value, value + " / 8"}[n%3]
		columns = append(columns, fmt.Sprintf("CASE WHEN hash(i, %d) %% 4 > 0 THEN %s END AS %s", 40+n, value, name))
		dimensions = append(dimensions, typed(kind, name)...)
	}
	return druidData{
		name: "orders", rows: 1_000_000, format: "json", columns: strings.Join(columns, ", "),
		ingestion: testserver.Ingestion{Dimensions: dimensions, GranularitySpec: testserver.JSON{"segmentGranularity": "day"}},
	}
}

var wideQueries = []druidQuery{
	{name: "day", sql: "SELECT count(*), sum(l4) FROM web.t WHERE " + during("2026-03-05", "2026-03-06")},
	{name: "customer", sql: "SELECT count(*), sum(l4) FROM web.t WHERE customer = 'c4242'"},
	{name: "nulls", sql: "SELECT s0, count(*), count(d2), min(l3), max(d3) FROM web.t WHERE l1 IS NOT NULL GROUP BY 1"},
	{name: "pairs", sql: "SELECT s1, l0, sum(d4) FROM web.t GROUP BY 1, 2"},
	{
		name: "tagged", sql: "SELECT shop, count(*) FROM web.t WHERE 't13' = ANY (tags) GROUP BY 1",
		druid: "SELECT shop, count(*) FROM web.t WHERE MV_CONTAINS(tags, 't13') GROUP BY 1",
	},
	{
		name: "nested", sql: "SELECT client ->> 'os', count(*) FROM web.t GROUP BY 1",
		druid: "SELECT JSON_VALUE(client, '$.os'), count(*) FROM web.t GROUP BY 1",
	},
	{name: "latest", sql: "SELECT __time, shop, customer, d0 FROM web.t ORDER BY __time DESC LIMIT 10"},
	{name: "uniques", sql: "SELECT count(DISTINCT customer) FROM web.t WHERE " + during("2026-06-01", "2026-09-01")},
	{name: "extract", ownText: true, sql: "SELECT * FROM web.t WHERE __time < timestamp '2026-02-01 00:00:00'"},
}

// druidWide reads zipped segments from S3, first with nothing cached.
func druidWide(ctx context.Context, b *bench) error {
	data := wideData()
	cluster, err := b.startDruid("druid-zipped", "druid.storage.zip=true")
	if err != nil {
		return err
	}
	if err := b.ingestOnce(ctx, cluster, data); err != nil {
		return err
	}
	bucket, err := b.copyToS3(ctx, cluster.DeepStorage)
	if err != nil {
		return err
	}
	metadata, err := b.metadataFor(ctx, cluster, data.name, bucket.Name)
	if err != nil {
		return err
	}
	open := func() (*druidSite, error) {
		return b.openDruidSite(ctx, cluster, fmt.Sprintf(`ALTER SERVER web OPTIONS (ADD metadata_url 'postgres://127.0.0.1:%d/postgres', ADD endpoint '%s');
			CREATE USER MAPPING FOR CURRENT_USER SERVER web OPTIONS (metadata_user 'postgres', metadata_password '%s', access_key_id '%s', secret_access_key '%s')`,
			metadata.Port, bucket.Endpoint, metadata.Password, bucket.Key, bucket.Secret))
	}
	s, err := open()
	if err != nil {
		return err
	}
	_, _, err = b.raceDruid(ctx, s, wideQueries, data.name)
	return errors.Join(err, b.raceUncached(ctx, open, data.name))
}

// raceUncached gives each run a new pgweave.
func (b *bench) raceUncached(ctx context.Context, open func() (*druidSite, error), datasource string) error {
	fmt.Print("\nWith nothing cached, best of 2:\n\n")
	printHeader("Query", "Broker route", "Segment route", "auto")
	var worst float64
	for _, q := range wideQueries {
		if !b.queries.selects(q.name) || !slices.Contains([]string{"day", "pairs", "nested", "extract"}, q.name) { // one of each kind
			continue
		}
		took := map[string][]time.Duration{}
		for _, route := range slices.Repeat([]string{"broker", "segments", "auto"}, 2) {
			s, err := open()
			if err != nil {
				return err
			}
			conn, sql := s.routes[route].conn, strings.ReplaceAll(q.sql, "web.t", "web."+datasource)
			_, errPlan := fetch(ctx, conn, "EXPLAIN "+sql, 0) // reads the list of segments and their columns
			start := time.Now()
			_, err = fetch(ctx, conn, sql, 0)
			took[route] = append(took[route], time.Since(start))
			s.routes[route].proxy.Stop()
			if err := errors.Join(errPlan, err); err != nil {
				return fmt.Errorf("%s with druid_read = %s: %w", q.name, route, err)
			}
		}
		broker, segments, auto := slices.Min(took["broker"]), slices.Min(took["segments"]), slices.Min(took["auto"])
		printRow(q.name, millis(broker), millis(segments), millis(auto))
		worst = max(worst, ratio(auto, min(broker, segments)))
	}
	atMost("auto ÷ the better route, worst", worst, 1.2)
	return nil
}

func (b *bench) copyToS3(ctx context.Context, dir string) (bucket testserver.S3Bucket, err error) {
	server, err := testserver.StartS3()
	if err != nil {
		return bucket, err
	}
	b.atEnd(server.Stop)
	if bucket, err = server.NewBucket(ctx); err != nil {
		return bucket, err
	}
	return bucket, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(os.DirFS(dir), name)
		if err == nil {
			_, err = server.Client.PutObject(ctx, &s3.PutObjectInput{Bucket: &bucket.Name, Key: &name, Body: bytes.NewReader(content)})
		}
		return err
	})
}

// metadataFor copies the cluster's list of segments from Derby, which only Druid can read, into PostgreSQL, with the
// bucket in the place of the folder. The cluster that the tests assemble lacks Druid's S3 extension.
func (b *bench) metadataFor(ctx context.Context, cluster *testserver.DruidCluster, datasource, bucket string) (*testserver.PostgresServer, error) {
	var list json.RawMessage
	address := cluster.Coordinator + "/druid/coordinator/v1/metadata/datasources/" + datasource + "/segments?full"
	server, err := b.postgres()
	if err := errors.Join(err, cluster.Call(http.MethodPost, address, []string{"2026/2027"}, &list)); err != nil {
		return nil, err
	}
	conn, err := b.connect(ctx, server.URL("postgres"))
	if err != nil {
		return nil, err
	}
	local, remote := `"type":"local","path":"`+cluster.DeepStorage+"/", `"type":"s3_zip","bucket":"`+bucket+`","key":"`
	_, err = conn.Exec(ctx, `CREATE TABLE druid_segments AS
		SELECT s ->> 'dataSource' AS datasource, true AS used, convert_to(s::text, 'UTF8') AS payload,
			split_part(s ->> 'interval', '/', 1) AS start, split_part(s ->> 'interval', '/', 2) AS "end"
		FROM json_array_elements(`+harness.Literal(strings.ReplaceAll(string(list), local, remote))+`) s`)
	return server, err
}
