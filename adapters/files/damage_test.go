package files

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

const sampleLine = `{"n": -1.5e3, "word": "a\"\u00e9", "ship": {"zip": "01"}, "items": [{"sku": "x", "tags": [true, null]}], "at": "2024-01-02T03:04:05Z"}`

func sampleParquet(t *testing.T) string {
	field := func(name string, t arrow.DataType) arrow.Field {
		return arrow.Field{Name: name, Type: t, Nullable: true}
	}
	text := arrow.BinaryTypes.String
	schema := arrow.NewSchema([]arrow.Field{
		field("n", arrow.PrimitiveTypes.Float64), field("word", text), field("ship", arrow.StructOf(field("zip", text))),
		field("items", arrow.ListOf(arrow.StructOf(field("sku", text), field("tags", arrow.ListOf(arrow.FixedWidthTypes.Boolean))))),
		field("at", arrow.FixedWidthTypes.Timestamp_ms),
	}, nil)
	table, err := array.TableFromJSON(memory.DefaultAllocator, schema, []string{"[" + sampleLine + ", {}, " + sampleLine + "]"})
	if err != nil {
		t.Fatal(err)
	}
	var out bytes.Buffer
	if err := pqarrow.WriteTable(table, &out, 2, nil, pqarrow.DefaultWriterProps()); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

// readAll infers the tables of a file, and gives the text of every value of the first.
func readAll(t *testing.T, dir, name string, content []byte) (values []string, _ error) {
	if err := os.WriteFile(filepath.Join(dir, name), content, 0o644); err != nil {
		t.Fatal(err)
	}
	source, err := open(fdw.Server{Name: "f", URL: "file://" + filepath.Join(dir, name)})
	if err != nil {
		t.Fatal(err)
	}
	described, err := source.Describe(t.Context(), fdw.DescribeRequest{Schema: rootSchema})
	if err != nil {
		t.Fatal(err)
	} else if len(described.Skipped) > 0 {
		return nil, described.Skipped[0].Err
	}
	for _, table := range slices.Backward(described.Tables) {
		scan := &plan.Scan{Table: &plan.Table{Name: table.Name, Options: table.Options, Columns: table.Columns}}
		for i, column := range table.Columns {
			scan.Fields = append(scan.Fields, plan.ScanField{Column: &plan.Column{ID: plan.ColumnID(i), T: column.Type}, Index: i})
		}
		query, _ := source.Compile(t.Context(), types.DefaultEnv(), scan)
		reader, err := query.Open(t.Context())
		if err != nil {
			return nil, err
		}
		defer reader.Close()
		for values = nil; ; {
			batch, err := reader.Next()
			if errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				return nil, err
			}
			for i, column := range table.Columns {
				for row := range int(batch.NumRows()) {
					if v := types.ValueAt(batch.Column(i), column.Type, row); v != nil {
						values = append(values, types.FormatText(types.DefaultEnv(), column.Type, v))
					}
				}
			}
		}
	}
	return values, nil
}

// TestDamageGivesRowsOrAClearError changes a few bytes at random. The standard library decides which JSON is valid.
func TestDamageGivesRowsOrAClearError(t *testing.T) {
	dir, random := t.TempDir(), rand.New(rand.NewPCG(1, 1))
	for _, sample := range [][2]string{
		{"t.csv", "Title\n\nn;word;at\r\n1,5;\"a\"\"é\n\";2024-01-02 03:04:05\r\n;;\r\n-2;b;31.01.2024\r\n"},
		{"t.jsonl", sampleLine},
		{"t.parquet", sampleParquet(t)},
	} {
		name := sample[0]
		if values, err := readAll(t, dir, name, []byte(sample[1])); len(values) < 6 {
			t.Fatalf("%s: %q, %v", name, values, err)
		}
		for range 1000 {
			content := []byte(sample[1])
			for range 1 + random.IntN(2) {
				const marks = `"\,;:{}[]0-.e `
				content[random.IntN(len(content))] = []byte{marks[random.IntN(len(marks))], byte(random.IntN(256))}[random.IntN(2)]
			}
			values, err := readAll(t, dir, name, content)
			report, _ := errors.AsType[*types.Error](err)
			if err != nil && (report == nil || !strings.Contains(report.Message, name)) || types.CheckText(strings.Join(values, "")) != nil {
				t.Fatalf("%s as %q: %q, %v", name, content, values, err)
			}
			corrupt := err != nil && strings.Contains(report.Message, "invalid JSON Lines")
			if name == "t.jsonl" && !bytes.Contains(content, []byte("\n")) && corrupt == jsontext.Value(content).IsValid(jsontext.AllowDuplicateNames(true)) {
				t.Fatalf("%q: %v", content, err)
			}
		}
	}
}
