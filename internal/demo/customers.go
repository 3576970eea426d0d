package demo

import (
	"context"
	"net/url"
	"slices"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/temp"
)

// Wrapper serves the table of customers.
var Wrapper = fdw.Wrapper{
	Name:         "sample",
	Schemes:      []string{"sample"},
	RemoteSchema: func(u *url.URL) (string, error) { return u.Host, nil },
	Open: func(fdw.Server) (fdw.Source, error) {
		count := func(*plan.Table) float64 { return float64(len(customers)) }
		return source{&fdw.Local{Label: "sample table", Count: count, Read: readCustomers}}, nil
	},
}

var customerTable = fdw.TableDescription{
	Name: "customers",
	Columns: []plan.TableColumn{
		{Name: "id", Type: types.Int4.Type(), NotNull: true},
		{Name: "name", Type: types.Text.Type(), NotNull: true},
		{Name: "segment", Type: types.Text.Type()},
	},
	PrimaryKey: &fdw.Key{Name: "customers_pkey", Columns: []string{"id"}},
}

var customers = [][]types.Value{
	{int64(1), "Harbour Café", "hospitality"},
	{int64(2), "Corner Grocer", "retail"},
	{int64(3), "Hilltop Hotel", "hospitality"},
	{int64(4), "Station Kiosk", "retail"},
	{int64(5), "City Library", "public"},
	{int64(6), "Riverside School", "public"},
	{int64(7), "Night Market Stall", nil},
	{int64(8), "Garden Tea Room", "hospitality"},
}

type source struct{ *fdw.Local }

func (source) Describe(_ context.Context, req fdw.DescribeRequest) (fdw.Description, error) {
	if req.Wanted != nil && !req.Wanted(customerTable.Name) || req.Table != nil && req.Table.Name != customerTable.Name {
		return fdw.Description{}, nil
	}
	return fdw.Description{Tables: []fdw.TableDescription{customerTable}}, nil
}

// Snapshot implements fdw.Snapshotter: the rows never change.
func (s source) Snapshot(context.Context) (fdw.Source, error) { return s, nil }

func readCustomers(_ context.Context, scan *plan.Scan) (fdw.Reader, error) {
	same := func(a, b plan.TableColumn) bool { return a.Name == b.Name && a.Type == b.Type }
	if !slices.EqualFunc(scan.Table.Columns, customerTable.Columns, same) {
		return nil, types.Unsupported("reading the sample table with other columns than its own")
	}
	batch, err := types.BatchOf(temp.ColumnTypes(scan.Table), customers)
	if err != nil {
		return nil, err
	}
	return fdw.Batches(fdw.SelectFields(batch, scan)), nil
}
