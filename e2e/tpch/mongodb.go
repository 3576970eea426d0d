package tpch

import (
	"context"
	"fmt"

	"github.com/duckdb/duckdb-go/v2"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
)

var indexedFields = map[string][]string{"part": {"p_partkey"}, "orders": {"o_orderkey", "o_custkey"}, "lineitem": {"l_orderkey"}}

const documentsPerInsert = 10_000

// ToMongoDB stores tables as collections with one field for each column, and indexes their keys.
func (d *Data) ToMongoDB(ctx context.Context, db *mongo.Database, tables ...string) error {
	for _, table := range tables {
		if err := d.insertTable(ctx, db.Collection(table)); err != nil {
			return fmt.Errorf("storing %s in MongoDB: %w", table, err)
		}
		for _, field := range indexedFields[table] {
			if _, err := db.Collection(table).Indexes().CreateOne(ctx, mongo.IndexModel{Keys: bson.D{{Key: field, Value: 1}}}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *Data) insertTable(ctx context.Context, into *mongo.Collection) error {
	rows, err := d.db.QueryContext(ctx, "SELECT * FROM "+into.Name())
	if err != nil {
		return err
	}
	defer rows.Close()
	names, err := rows.Columns()
	if err != nil {
		return err
	}
	values, targets := make([]any, len(names)), make([]any, len(names))
	for i := range values {
		targets[i] = &values[i]
	}
	var batch []bson.D
	for more := rows.Next(); more; {
		if err := rows.Scan(targets...); err != nil {
			return err
		}
		batch = append(batch, d.document(names, values))
		if more = rows.Next(); more && len(batch) < documentsPerInsert {
			continue
		}
		if _, err := into.InsertMany(ctx, batch); err != nil {
			return err
		}
		batch = batch[:0]
	}
	return rows.Err()
}

func (d *Data) document(names []string, values []any) bson.D {
	document := make(bson.D, len(names))
	for i, value := range values {
		if amount, ok := value.(duckdb.Decimal); ok {
			value = d.amount(amount)
		}
		document[i] = bson.E{Key: names[i], Value: value}
	}
	return document
}

// amount converts a numeric(15,2), which either type holds without loss of digits.
func (d *Data) amount(cents duckdb.Decimal) any {
	if d.money == Floating {
		return float64(cents.Value.Int64()) / 100
	}
	exact, _ := bson.ParseDecimal128FromBigInt(cents.Value, -2)
	return exact
}
