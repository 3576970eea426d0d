package mysql

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/adapters/internal/relational"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

const (
	upsertRows = 200
	keyBytes   = 48 // what remembering one key costs
)

// upsert inserts rows together, and one by one those among which a key is taken. The
// server's own ON DUPLICATE KEY UPDATE cannot be held to one key, and does not count rows.
type upsert struct {
	*tx
	ctx    context.Context
	env    *types.Env
	into   target
	rows   fdw.Rows
	on     fdw.Conflict
	fields []field
	key    []int // indexes into fields; nil if the rows lack some of it

	touched map[[16]byte]bool // the keys that DO UPDATE must not meet again
	taken   int64             // for them, from the memory budget
	count   int64
}

// Upsert implements fdw.Upserter.
func (t *tx) Upsert(ctx context.Context, env *types.Env, rows fdw.Rows, on fdw.Conflict) (_ int64, err error) {
	u := &upsert{tx: t, ctx: ctx, env: env, rows: rows, on: on, touched: map[[16]byte]bool{}}
	defer func() { t.host.Memory.Release(u.taken) }()
	if u.into, err = t.target(ctx, rows.Table); err != nil {
		return 0, err
	}
	if !u.into.transactional {
		return 0, fdw.Refuse("the table has no transactions")
	}
	if u.fields, err = u.into.fields(rows.Columns...); err != nil {
		return 0, err
	}
	if err := u.findKey(); err != nil {
		return 0, err
	}
	for batch, err := range relational.Batches(rows.Reader) {
		if err == nil {
			err = u.batch(batch)
		}
		if err != nil {
			return 0, err
		}
	}
	return u.count, nil
}

func (u *upsert) anyKey() bool { return len(u.on.Columns) == 0 && u.on.Constraint == "" }

func (u *upsert) findKey() error {
	keys, errKeys := u.uniqueKeys(u.ctx, u.into.name)
	wanted, errFields := u.into.fields(u.on.Columns...)
	if err := cmp.Or(errKeys, errFields); err != nil || u.anyKey() {
		return err
	}
	among := func(fields []field, name string) int {
		return slices.IndexFunc(fields, func(f field) bool { return f.name == name })
	}
	for name, columns := range keys {
		if name == "PRIMARY" {
			name = primaryName(relational.NameOf(u.rows.Table, u.schema).Table)
		}
		unlisted := slices.ContainsFunc(columns, func(c string) bool { return among(wanted, c) < 0 })
		if name != u.on.Constraint && (unlisted || len(columns) != len(wanted)) {
			continue
		}
		for _, c := range columns {
			u.key = append(u.key, among(u.fields, c))
		}
		if slices.Contains(u.key, -1) {
			u.key = nil
		}
		return nil
	}
	if u.on.Constraint != "" {
		return types.Errorf(pgerrcode.UndefinedObject, `constraint "%s" for table "%s" does not exist`, u.on.Constraint, u.rows.Table.Name)
	}
	return types.Errorf(pgerrcode.InvalidColumnReference, "there is no unique or exclusion constraint matching the ON CONFLICT specification")
}

func isDuplicate(err error) bool {
	failure, ok := errors.AsType[*types.Error](err)
	return ok && failure.Code == pgerrcode.UniqueViolation
}

func (u *upsert) batch(batch arrow.RecordBatch) error {
	w, rows := newRowWriter(u.fields, batch), int(batch.NumRows())
	for from := 0; from < rows; {
		to, err := u.insert(w, from, min(from+upsertRows, rows))
		if together := to > from+1; isDuplicate(err) {
			for row, refusal := from, err; row < to && (row == from || err == nil); row++ {
				if err = refusal; together {
					_, err = u.insert(w, row, row+1)
				}
				if isDuplicate(err) {
					err = u.resolve(w, row, err)
				}
			}
		}
		if from = to; err != nil {
			return err
		}
	}
	return nil
}

// insert tries as many of the rows as fit in a statement, and tells where it stopped.
func (u *upsert) insert(w *rowWriter, from, limit int) (to int, err error) {
	sql := []byte(insertInto(u.into.name, u.fields))
	for to = from; to < limit && len(sql) < statementBytes; to++ {
		if sql, err = w.tuple(sql, to); err != nil {
			return to, err
		}
		sql = append(sql, ',')
	}
	stored, err := u.exec(u.ctx, string(sql[:len(sql)-1]))
	u.count += stored
	for row := from; row < to && err == nil && u.on.Set != nil && u.key != nil; row++ {
		err = u.touch(u.match(w, row))
	}
	return to, err
}

// match is the condition for the stored row that has a row's key, whose literals have been written before.
func (u *upsert) match(w *rowWriter, row int) string {
	var tests []string
	for _, i := range u.key {
		literal, _ := w.literal(nil, i, row)
		tests = append(tests, changed+"."+u.fields[i].quoted()+" = "+string(literal))
	}
	return strings.Join(tests, " AND ")
}

func hashOf(match string) [16]byte {
	sum := sha256.Sum256([]byte(match))
	return [16]byte(sum[:])
}

func (u *upsert) touch(match string) error {
	if err := u.host.Memory.Take(keyBytes); err != nil {
		return err
	}
	u.taken, u.touched[hashOf(match)] = u.taken+keyBytes, true
	return nil
}

// resolve deals with a row that some key has refused.
func (u *upsert) resolve(w *rowWriter, row int, refusal error) error {
	if u.anyKey() {
		return nil
	}
	if u.key == nil || slices.ContainsFunc(u.key, func(i int) bool { return w.columns[i].IsNull(row) }) {
		return refusal
	}
	match := u.match(w, row)
	if u.touched[hashOf(match)] {
		return types.Errorf(pgerrcode.CardinalityViolation, "ON CONFLICT DO UPDATE command cannot affect row a second time").
			WithHint("Ensure that no rows proposed for insertion within the same command have duplicate constrained values.")
	}
	known, err := u.stored(match)
	switch {
	case err != nil:
		return err
	case known == nil:
		return refusal // it was another key
	case u.on.Set == nil:
		return nil
	}
	for i, index := range u.rows.Columns {
		column := u.on.Excluded[index]
		known[column.ID] = &plan.Const{T: column.T, Value: types.ValueAt(w.columns[i], column.T, row)}
	}
	return u.update(match, known)
}

// stored locks the row that a condition finds, and gives the values of it that the clause uses. It gives nil for no row.
func (u *upsert) stored(match string) (known map[plan.ColumnID]plan.Expr, _ error) {
	scan := &plan.Scan{Table: u.rows.Table}
	for i, column := range u.on.Existing {
		if reads(u.on.Where, column) || slices.ContainsFunc(u.on.Set, func(a fdw.Assignment) bool { return reads(a.Expr, column) }) {
			scan.Fields = append(scan.Fields, plan.ScanField{Column: column, Index: i})
		}
	}
	q, err := u.write(u.ctx, u.env, scan)
	if err != nil {
		return nil, err
	}
	q.sql += " WHERE " + match + " FOR UPDATE"
	reader, err := q.Open(u.ctx)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	for batch, err := range relational.Batches(reader) {
		if err != nil {
			return nil, err
		}
		known = map[plan.ColumnID]plan.Expr{}
		for i, column := range scan.Output() {
			known[column.ID] = &plan.Const{T: column.T, Value: types.ValueAt(batch.Column(i), column.T, 0)}
		}
	}
	return known, nil
}

func (u *upsert) update(match string, known map[plan.ColumnID]plan.Expr) error {
	if u.on.Where != nil {
		if wanted, err := u.on.Evaluate(plan.Substitute(u.on.Where, known)); wanted != true {
			return err
		}
	}
	set := slices.Clone(u.on.Set)
	for i, assignment := range set {
		if assignment.Expr != nil {
			value, err := u.on.Evaluate(plan.Substitute(assignment.Expr, known))
			if err != nil {
				return err
			}
			set[i].Expr = &plan.Const{T: assignment.Expr.Type(), Value: value}
		}
	}
	list, err := u.into.assignments(nil, fdw.Modification{Scan: &plan.Scan{}, Set: set})
	if err != nil {
		return err
	}
	u.count++
	return cmp.Or(u.run(u.ctx, "UPDATE "+qualified(u.into.name)+" "+changed+" SET "+list+" WHERE "+match), u.touch(match))
}
