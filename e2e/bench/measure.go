package main

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
)

// Runs are repeated beyond -repeats while they have taken less than this, so that short queries get warm.
const (
	leastTime = time.Second
	mostRuns  = 200
)

// best gives the shortest time of several runs.
func (b *bench) best(ctx context.Context, run func(context.Context) error) (time.Duration, error) {
	var times []time.Duration
	least := time.Duration(float64(leastTime) * min(b.scale, 1))
	for began := time.Now(); len(times) < b.repeats || time.Since(began) < least && len(times) < mostRuns; {
		limited, cancel := context.WithTimeout(ctx, b.timeout)
		start := time.Now()
		err := run(limited)
		times = append(times, time.Since(start))
		cancel()
		if err != nil {
			return 0, err
		}
	}
	return slices.Min(times), nil
}

// fetch reads a whole result from a server that speaks PostgreSQL's protocol. The
// bytes are only copied, and split into values later.
func fetch(ctx context.Context, conn *pgx.Conn, sql string, format int16) (answer, error) {
	result := conn.PgConn().ExecParams(ctx, sql, nil, nil, nil, []int16{format})
	width := len(result.FieldDescriptions())
	const pageBytes = 1 << 20
	var pages [][]byte
	var page []byte
	for result.NextRow() {
		for _, value := range result.Values() {
			if value == nil {
				value = []byte(null)
			}
			page = append(append(page, value...), 0)
		}
		if len(page) > pageBytes {
			pages, page = append(pages, page), make([]byte, 0, pageBytes+pageBytes/8)
		}
	}
	_, err := result.Close()
	return func() (rows [][]string, _ error) {
		for _, page := range append(pages, page) {
			cells := strings.Split(string(page), "\x00")
			rows = slices.AppendSeq(rows, slices.Chunk(cells[:len(cells)-1], width))
		}
		return rows, nil
	}, err
}

// countRows reads a result and keeps nothing of it.
func countRows(result *pgconn.ResultReader) (rows int64, err error) {
	for result.NextRow() {
		rows++
	}
	_, err = result.Close()
	return rows, err
}

// command reads a MongoDB command from Extended JSON.
func command(text string) (parsed bson.D, err error) {
	err = bson.UnmarshalExtJSON([]byte(text), false, &parsed)
	return parsed, err
}

// drainCursor runs a command and steps through its documents without decoding them.
func drainCursor(ctx context.Context, db *mongo.Database, command bson.D) error {
	cursor, err := db.RunCommandCursor(ctx, command)
	if err != nil {
		return err
	}
	defer cursor.Close(ctx)
	for more := true; more; {
		more = cursor.Next(ctx)
	}
	return cursor.Err()
}

// printHeader starts a Markdown table whose first column is text, and whose others are figures.
func printHeader(titles ...string) {
	printRow(titles...)
	fmt.Println("|---|" + strings.Repeat("---:|", len(titles)-1))
}

func printRow(cells ...string) { fmt.Println("| " + strings.Join(cells, " | ") + " |") }

// millis writes a time with three digits or more, and nothing for one that was not taken.
func millis(d time.Duration) string {
	if d == 0 {
		return ""
	}
	ms := d.Seconds() * 1000
	return fmt.Sprintf("%.*f", max(0, 2-int(math.Floor(math.Log10(ms)))), ms)
}

func ratio(a, b time.Duration) float64 { return a.Seconds() / b.Seconds() }

// times writes a ratio of two times, and nothing if either was not taken.
func times(a, b time.Duration) string {
	if a == 0 || b == 0 {
		return ""
	}
	return fmt.Sprintf("%.2f", ratio(a, b))
}

func atLeast(what string, got, target float64) {
	printTarget(what, got, "at least", target, got >= target)
}

func atMost(what string, got, target float64) {
	printTarget(what, got, "at most", target, got <= target)
}

func printTarget(what string, got float64, bound string, target float64, met bool) {
	verdict := "MISSED"
	if met {
		verdict = "met"
	}
	fmt.Printf("\n%s: %.2f. The target of %s %g is %s.\n", what, got, bound, target, verdict)
}
