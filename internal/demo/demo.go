// Package demo makes the sample sources of --demo: a shop's orders as documents, its
// customers as a relational table, and the views of its pages as a Druid segment.
package demo

import (
	"context"
	"fmt"
	"math/big"
	"math/rand/v2"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
)

const orderCount = 2000

// Join is a query over all the sources.
const Join = `SELECT c.name, o."ship.city", v.views, count(*) AS orders, sum(o.total) AS revenue
FROM shop.orders o JOIN crm.customers c ON c.id = o.customer_id
JOIN (SELECT customer_id, count(*) AS views FROM web.views GROUP BY 1) v USING (customer_id)
WHERE o.status = 'delivered'
GROUP BY 1, 2, 3 ORDER BY revenue DESC LIMIT 5;`

// Invitation tells the user how to connect, and what to try.
func Invitation(user, password, address string) string {
	connection := url.URL{Scheme: "postgres", User: url.UserPassword(user, password), Host: address, Path: "demo"}
	return fmt.Sprintf("Connect:\n\npsql '%s'\n\nThen join the orders (documents) with the customers (a table) and their page views (a Druid segment):\n\n%s\n\n", &connection, Join)
}

// Sources writes the documents and the segment beneath a folder, and returns the values for --source.
func Sources(ctx context.Context, dir string) ([]string, error) {
	dump := filepath.Join(dir, "dump", "shop")
	if err := os.MkdirAll(dump, 0o700); err != nil {
		return nil, err
	}
	random := rand.New(rand.NewPCG(1, 2))
	var data []byte
	for id := range orderCount {
		document, err := bson.Marshal(order(random, id+1))
		if err != nil {
			return nil, err
		}
		data = append(data, document...)
	}
	list, err := writeViews(ctx, random, filepath.Join(dir, "web"))
	if err != nil {
		return nil, err
	}
	shop, web := url.URL{Scheme: "mongodump", Path: filepath.ToSlash(dump)}, url.URL{Scheme: "druid", Path: filepath.ToSlash(list)}
	return []string{"shop=" + shop.String(), "crm=sample://crm", "web=" + web.String()}, os.WriteFile(filepath.Join(dump, "orders.bson"), data, 0o600)
}

var (
	products = []struct {
		sku   string
		cents int
	}{{"kettle", 3490}, {"teapot", 2250}, {"mug", 799}, {"green-tea", 545}, {"black-tea", 495}, {"strainer", 320}}
	cities   = []string{"Lisbon", "Kraków", "Osaka", "Nairobi", "São Paulo", "Toronto"}
	statuses = []string{"delivered", "delivered", "delivered", "shipped", "returned"}
)

func order(random *rand.Rand, id int) bson.D {
	var items bson.A
	total := 0
	for _, i := range random.Perm(len(products))[:1+random.IntN(3)] {
		quantity := 1 + random.IntN(4)
		total += quantity * products[i].cents
		items = append(items, bson.D{{Key: "sku", Value: products[i].sku}, {Key: "quantity", Value: quantity}, {Key: "price", Value: money(products[i].cents)}})
	}
	document := bson.D{
		{Key: "_id", Value: id},
		{Key: "customer_id", Value: customers[random.IntN(len(customers))][0]},
		{Key: "placed", Value: time.Date(2025, 1, 1, 0, id*260, 0, 0, time.UTC)},
		{Key: "status", Value: statuses[random.IntN(len(statuses))]},
		{Key: "total", Value: money(total)},
		{Key: "ship", Value: bson.D{{Key: "city", Value: cities[random.IntN(len(cities))]}, {Key: "express", Value: random.IntN(4) == 0}}},
		{Key: "items", Value: items},
	}
	if random.IntN(5) == 0 {
		document = append(document, bson.E{Key: "tags", Value: bson.A{"gift"}})
	}
	return document
}

func money(cents int) bson.Decimal128 {
	amount, _ := bson.ParseDecimal128FromBigInt(big.NewInt(int64(cents)), -2)
	return amount
}
