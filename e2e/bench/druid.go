package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/pgweave/pgweave/e2e/testserver"
)

// druidQuery is one question about the table web.t.
type druidQuery struct {
	name, sql string
	druid     string  // if Druid needs other SQL
	lead      float64 // how many times as fast as Druid the segment route should be, if this query has a target of its own
	ownText   bool    // Druid spells the values otherwise, so only the routes' answers are compared
}

func during(from, to string) string {
	return fmt.Sprintf("__time >= timestamp '%s 00:00:00' AND __time < timestamp '%s 00:00:00'", from, to)
}

var clickQueries = []druidQuery{
	{name: "day", sql: "SELECT count(*), sum(bytes) FROM web.t WHERE " + during("2026-03-05", "2026-03-06")},
	{name: "visitor", sql: "SELECT count(*), sum(bytes) FROM web.t WHERE visitor = 'u4242'"},
	{name: "countries", sql: "SELECT country, count(*), sum(bytes) FROM web.t GROUP BY 1 ORDER BY 1"},
	{name: "daily", sql: "SELECT date_trunc('day', __time), count(*) FROM web.t WHERE status = 500 GROUP BY 1 ORDER BY 1"},
	{name: "top_pages", sql: "SELECT page, sum(bytes) FROM web.t WHERE device = 'phone' GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10"},
	{name: "uniques", lead: 10, sql: "SELECT count(DISTINCT visitor) FROM web.t WHERE " + during("2026-06-01", "2026-07-01")},
	{
		name: "extract", lead: 5,
		sql: "SELECT __time, country, device, page, visitor, status, bytes, latency FROM web.t WHERE __time < timestamp '2026-02-01 00:00:00'",
	},
}

// druidTiming is a query's time in Druid's own SQL, and on each route.
type druidTiming struct {
	druidQuery
	druid, broker, segments, auto time.Duration
}

// druidSite is a cluster and a pgweave that shows its datasources in schema web.
type druidSite struct {
	cluster *testserver.DruidCluster
	routes  map[string]*site
}

func (b *bench) openDruidSite(ctx context.Context, cluster *testserver.DruidCluster, setUp string) (*druidSite, error) {
	proxy, err := b.launch("--source", "web="+cluster.URL())
	if err != nil {
		return nil, err
	}
	s := &druidSite{cluster, map[string]*site{}}
	for _, route := range []string{"broker", "segments", "auto"} {
		conn, err := b.connect(ctx, proxy.URL("bench")+"&TimeZone=UTC&pgweave.druid_read="+route)
		if err != nil {
			return nil, err
		}
		s.routes[route] = &site{proxy: proxy, conn: conn}
	}
	_, err = s.routes["auto"].conn.Exec(ctx, setUp)
	return s, err
}

// askDruid fetches the exact answer of Druid's own SQL. Its rows are decoded later, outside the timing.
func askDruid(ctx context.Context, cluster *testserver.DruidCluster, sql string) (answer, error) {
	body, err := json.Marshal(testserver.JSON{"query": sql, "resultFormat": "array", "context": testserver.JSON{
		"useApproximateCountDistinct": false, "useApproximateTopN": false, "useCache": false, "populateCache": false,
	}})
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, cluster.Broker+"/druid/v2/sql", bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := plainClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if body, err = io.ReadAll(response.Body); err != nil || response.StatusCode != http.StatusOK {
		return nil, errors.Join(err, fmt.Errorf("%s: %.500s", response.Status, body))
	}
	return func() ([][]string, error) { return decodePages([]json.RawMessage{body}) }, nil
}

// druidRounds is how often each contender takes its turn. Java goes on compiling for some hundred runs of a short query.
const druidRounds = 3

func (b *bench) timeOnDruid(ctx context.Context, s *druidSite, q druidQuery, datasource string) (t druidTiming, err error) {
	t.druidQuery = q
	keep := func(best *time.Duration, took time.Duration) { *best = min(cmp.Or(*best, took), took) }
	for round := range druidRounds {
		var theirs answer
		took, err := b.best(ctx, func(ctx context.Context) (err error) {
			theirs, err = askDruid(ctx, s.cluster, strings.ReplaceAll(cmp.Or(q.druid, q.sql), "web.t", datasource))
			return err
		})
		if keep(&t.druid, took); err != nil {
			return t, err
		}
		for i, best := range []*time.Duration{&t.broker, &t.segments, &t.auto} {
			route := []string{"broker", "segments", "auto"}[i]
			took, ours, err := b.timeOurs(ctx, s.routes[route], strings.ReplaceAll(q.sql, "web.t", "web."+datasource))
			if keep(best, took); q.ownText && i == 0 {
				theirs = ours
			} else if err == nil && round == 0 {
				err = agree(ours, theirs)
			}
			if err != nil {
				return t, fmt.Errorf("with druid_read = %s: %w", route, err)
			}
		}
	}
	return t, nil
}

// raceDruid prints a row for each query, and then the targets. It gives the segment route's lead, by geometric mean.
func (b *bench) raceDruid(ctx context.Context, s *druidSite, queries []druidQuery, datasource string) (timings []druidTiming, lead float64, err error) {
	printHeader("Query", "Druid SQL", "Broker route", "Segment route", "auto", "Druid ÷ segments")
	var logs, slowest, broker, auto float64
	for _, q := range queries {
		if !b.queries.selects(q.name) {
			continue
		}
		t, failure := b.timeOnDruid(ctx, s, q, datasource)
		printRow(q.name, millis(t.druid), millis(t.broker), millis(t.segments), millis(t.auto), times(t.druid, t.segments))
		if failure != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", q.name, failure))
			continue
		}
		timings = append(timings, t)
		logs, slowest = logs+math.Log(ratio(t.druid, t.segments)), max(slowest, ratio(t.segments, t.druid))
		broker, auto = max(broker, ratio(t.broker-2*time.Millisecond, t.druid)), max(auto, ratio(t.auto, min(t.broker, t.segments)))
	}
	lead = math.Exp(logs / float64(len(timings)))
	atLeast("Druid ÷ segments, geometric mean", lead, 2)
	atMost("Segments ÷ Druid, worst", slowest, 1.5)
	for _, t := range timings {
		if t.lead > 0 {
			atLeast("Druid ÷ segments, "+t.name, ratio(t.druid, t.segments), t.lead)
		}
	}
	atMost("(Broker route − 2 ms) ÷ Druid, worst", broker, 1.1)
	atMost("auto ÷ the better route, worst", auto, 1.2)
	return timings, lead, err
}

func druidClicks(ctx context.Context, b *bench) error {
	cluster, err := b.startDruid("druid")
	if err != nil {
		return err
	}
	if err := errors.Join(b.ingestOnce(ctx, cluster, clicks), b.ingestOnce(ctx, cluster, clicks.tenth())); err != nil {
		return err
	}
	s, err := b.openDruidSite(ctx, cluster, "ALTER SERVER web OPTIONS (ADD coordinator_url '"+cluster.Coordinator+"')")
	if err != nil {
		return err
	}
	timings, lead, err := b.raceDruid(ctx, s, clickQueries, clicks.name)
	if err = errors.Join(err, b.druidGrowth(ctx, s, timings)); err != nil || b.druidChart == "" {
		return err
	}
	c := chart{
		title:  fmt.Sprintf("Time for each query: Druid takes %.1f times as long, by geometric mean", lead),
		series: [3]string{"pgweave, from segment files", "Druid's own SQL", "pgweave, through the broker"},
	}
	for _, t := range timings {
		c.rows = append(c.rows, chartRow{t.name, [3]time.Duration{t.segments, t.druid, t.broker}})
	}
	return c.draw(b.druidChart)
}

// druidGrowth runs the segment route on a tenth of the rows too.
func (b *bench) druidGrowth(ctx context.Context, s *druidSite, timings []druidTiming) error {
	fmt.Println()
	printHeader("Query", "A tenth of the rows", "All of them", "Growth")
	growths := []float64{0}
	for _, t := range timings {
		took, _, err := b.timeOurs(ctx, s.routes["segments"], strings.ReplaceAll(t.sql, "web.t", "web."+clicks.tenth().name))
		if err != nil {
			return fmt.Errorf("%s: %w", t.name, err)
		}
		printRow(t.name, millis(took), millis(t.segments), times(t.segments, took))
		growths = append(growths, ratio(t.segments, took))
	}
	atMost("Worst growth", slices.Max(growths), 11)
	return nil
}
