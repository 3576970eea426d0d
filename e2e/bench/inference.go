package main

import (
	"context"
	"fmt"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
)

// inference times the first start on many collections, and the import of one collection at two sizes.
func inference(ctx context.Context, b *bench) error {
	collections, documents := max(1, int(500*b.scale)), max(10, int(100_000*b.scale))
	many, err := b.untidyDatabase(ctx, "many", collections, 1000)
	if err != nil {
		return err
	}
	start, err := b.best(ctx, func(ctx context.Context) error { return b.firstStart(ctx, many, collections) })
	if err != nil {
		return err
	}
	printHeader("Inference", "Time")
	printRow(fmt.Sprintf("From the first start to a query on each of %d collections of 1000 documents", collections), millis(start))
	var imports []time.Duration
	for _, size := range []int{documents, 10 * documents} {
		took, err := b.timeImport(ctx, size)
		if err != nil {
			return err
		}
		imports = append(imports, took)
		printRow(fmt.Sprintf("Importing a collection of %d documents", size), millis(took))
	}
	atMost("Seconds from the first start", start.Seconds(), 5)
	atMost("Ten times the documents ÷ one time", ratio(imports[1], imports[0]), 2)
	return nil
}

// firstStart launches pgweave on an empty data folder, and reads a row of every collection.
func (b *bench) firstStart(ctx context.Context, url string, collections int) error {
	proxy, err := b.launch("--source", "many="+url)
	if err != nil {
		return err
	}
	conn, err := b.connect(ctx, proxy.URL("bench"))
	for i := 0; i < collections && err == nil; i++ {
		err = conn.QueryRow(ctx, fmt.Sprintf(`SELECT "ship.zip" FROM many.c%d WHERE _id = 1`, i)).Scan(new(string))
	}
	return err
}

func (b *bench) timeImport(ctx context.Context, documents int) (time.Duration, error) {
	name := fmt.Sprint("untidy_", documents)
	url, err := b.untidyDatabase(ctx, name, 1, documents)
	if err != nil {
		return 0, err
	}
	proxy, err := b.launch()
	if err != nil {
		return 0, err
	}
	conn, err := b.connect(ctx, proxy.URL("bench"))
	if err != nil {
		return 0, err
	}
	if _, err := conn.Exec(ctx, "CREATE SERVER m FOREIGN DATA WRAPPER mongodb OPTIONS (url '"+url+"'); CREATE USER MAPPING FOR PUBLIC SERVER m"); err != nil {
		return 0, err
	}
	return b.best(ctx, func(ctx context.Context) error {
		_, err := conn.Exec(ctx, "BEGIN; IMPORT FOREIGN SCHEMA "+name+` FROM SERVER m INTO public; SELECT "items.sku" FROM c0_items LIMIT 0; ROLLBACK`)
		return err
	})
}

// untidyDatabase gives the URL of a database whose collections are named c0, c1 and so on.
func (b *bench) untidyDatabase(ctx context.Context, name string, collections, documents int) (string, error) {
	server, err := b.mongo()
	if err != nil {
		return "", err
	}
	db, err := b.connectMongo(server.URL(""), name)
	if err != nil {
		return "", err
	}
	return server.URL(name), fillOnce(ctx, db, func() (err error) {
		for i := 0; i < collections && err == nil; i++ {
			err = fillUntidy(ctx, db.Collection(fmt.Sprint("c", i)), documents)
		}
		return err
	})
}

func fillUntidy(ctx context.Context, collection *mongo.Collection, documents int) error {
	const batchSize = 10_000
	for first := 0; first < documents; first += batchSize {
		var batch []bson.M
		for i := first; i < min(documents, first+batchSize); i++ {
			batch = append(batch, bson.M{
				"_id": i, "placed": time.Unix(int64(i)*60, 0), "total": []any{i, float64(i) / 4, nil}[i%3], fmt.Sprint("note", i%5): "text",
				"ship": bson.M{"zip": fmt.Sprint(i % 9999), "express": i%2 == 0}, "items": bson.A{bson.M{"sku": "mug", "qty": i % 7}},
			})
		}
		if _, err := collection.InsertMany(ctx, batch); err != nil {
			return err
		}
	}
	return nil
}
