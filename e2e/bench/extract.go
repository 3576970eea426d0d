package main

import (
	"context"
	"fmt"
	"io"
	"math"

	"github.com/jackc/pgx/v5/pgtype"
	"go.mongodb.org/mongo-driver/v2/bson"
)

// extract reads all orders in each form that a client may ask for.
func extract(ctx context.Context, b *bench) error {
	s, err := b.openSite(ctx, workloadData, loopback)
	if err != nil {
		return err
	}
	peers, err := b.peers()
	if err != nil {
		return err
	}
	t, err := b.time(ctx, s, peers, extractQuery)
	if err != nil {
		return err
	}
	want, err := s.docs.Collection("orders").CountDocuments(ctx, bson.D{})
	if err != nil {
		return err
	}
	selecting := func(format int16) func(context.Context) (int64, error) {
		return func(ctx context.Context) (int64, error) {
			return countRows(s.conn.PgConn().ExecParams(ctx, extractQuery.sql, nil, nil, nil, []int16{format}))
		}
	}
	copying := func(format string) func(context.Context) (int64, error) {
		return func(ctx context.Context) (int64, error) {
			tag, err := s.conn.PgConn().CopyTo(ctx, io.Discard, "COPY ("+extractQuery.sql+") TO STDOUT (FORMAT "+format+")")
			return tag.RowsAffected(), err
		}
	}
	printHeader(fmt.Sprint(want, " rows"), "pgweave", "The faster Trino", "Floor", "Trino ÷ pgweave")
	least := math.Inf(1)
	for _, form := range []struct {
		name string
		read func(context.Context) (int64, error)
	}{
		{"text", selecting(pgtype.TextFormatCode)}, {"binary", selecting(pgtype.BinaryFormatCode)},
		{"COPY, text", copying("text")}, {"COPY, CSV", copying("csv")}, {"COPY, binary", copying("binary")},
	} {
		took, err := b.best(ctx, counting(want, form.read))
		if err != nil {
			return fmt.Errorf("%s: %w", form.name, err)
		}
		printRow(form.name, millis(took), millis(t.peer()), millis(t.floor), times(t.peer(), took))
		least = min(least, ratio(t.peer(), took))
	}
	if len(peers) > 0 {
		atLeast("Trino ÷ pgweave, least", least, 2)
	}
	return nil
}

// counting makes a run that fails unless read gets the right number of rows.
func counting(want int64, read func(context.Context) (int64, error)) func(context.Context) error {
	return func(ctx context.Context) error {
		got, err := read(ctx)
		if err == nil && got != want {
			return fmt.Errorf("got %d rows, not %d", got, want)
		}
		return err
	}
}
