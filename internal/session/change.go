package session

import (
	"context"
	"slices"
	"strings"

	pg_query "github.com/pganalyze/pg_query_go/v6"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/catalog/model"
	"github.com/pgweave/pgweave/internal/query"
	"github.com/pgweave/pgweave/internal/settings"
	"github.com/pgweave/pgweave/sqlfront"
)

// change is the way that an UPDATE or a DELETE runs: whole at the source, or else by key.
type change struct {
	whole fdw.Command

	reason string // why it is not whole
	editor fdw.Editor
	edit   fdw.Edit
	rows   *plan.Query
}

func writeCommand(node *pg_query.Node) string {
	switch node.Node.(type) {
	case *pg_query.Node_InsertStmt:
		return "INSERT"
	case *pg_query.Node_UpdateStmt:
		return "UPDATE"
	case *pg_query.Node_DeleteStmt:
		return "DELETE"
	}
	return ""
}

// checkPrivileges leaves what the statement reads to the check of its query.
func (x *execution) checkPrivileges(command string, write *sqlfront.Write) error {
	privilege := map[string]model.Privilege{"INSERT": model.Insert, "UPDATE": model.Update, "DELETE": model.Delete}[command]
	if err := x.view.CheckTable(write.Table, privilege, slices.Concat(write.Columns, write.Defaults)...); err != nil {
		return err
	}
	if write.Conflict == nil {
		return nil
	}
	for _, assignment := range write.Conflict.Set {
		if err := x.view.CheckTable(write.Table, model.Update, assignment.Column); err != nil {
			return err
		}
	}
	return nil
}

func (x *execution) change() (tag string, err error) {
	command, written := writeCommand(x.statement.Node), x.own.tables
	if err := x.checkPrivileges(command, x.statement.bound.write); err != nil {
		return "", err
	}
	w, err := x.writer(command, x.statement.bound.write.Table)
	if err != nil {
		return "", err
	}
	x.own = ownWrites{w, written}
	c, err := x.planChange(x.statement.Node)
	if err != nil {
		return "", err
	}
	var rows int64
	if c.editor == nil {
		rows, err = c.whole.Run(x.ctx)
	} else {
		rows, err = x.editRows(c)
	}
	return countedTag(command, rows), err
}

func (x *execution) planChange(node *pg_query.Node) (c change, err error) {
	bound, w := x.statement.bound.write, x.own.writes
	editor, edits := w.tx.(fdw.Editor)
	if edits && !x.settings.On(settings.Pushdown) {
		err = fdw.Refuse("pgweave.pushdown is off")
	} else {
		c.whole, err = x.wholeChange(writeCommand(node), bound)
	}
	reason, refused := fdw.Refused(err)
	if !refused || !edits {
		return c, unsupportedIfRefused(err, "this "+writeCommand(node), w)
	}
	identified, key, err := editor.Identify(x.ctx, bound.Table)
	if err != nil {
		return c, err
	}
	if bound, err = sqlfront.BindEdit(x.binder(), node, identified, key); err != nil {
		return c, err
	}
	return change{reason: reason, editor: editor, rows: bound.Query, edit: fdw.Edit{
		Rows: fdw.Rows{Table: identified, Columns: bound.Columns}, Keys: len(key), Defaults: bound.Defaults, Delete: node.GetDeleteStmt() != nil,
	}}, nil
}

func (x *execution) wholeChange(command string, bound *sqlfront.Write) (none fdw.Command, _ error) {
	request, err := x.request(bound.Query)
	if err != nil {
		return none, err
	}
	w := x.own.writes
	modifier, err := ability[fdw.Modifier](w, command)
	if _, edits := w.tx.(fdw.Editor); err != nil && edits {
		return none, fdw.Refuse("the source changes rows only by key")
	} else if err != nil {
		return none, err
	}
	// The statement reads no rows here, so a source that hides its writes will do.
	others := request.Sources
	request.Sources = func(ctx context.Context, table *plan.Table) (fdw.Source, error) {
		if table == bound.Table {
			return w.reader(), nil
		}
		return others(ctx, table)
	}
	m, err := request.Modification(x.ctx, bound.Columns)
	if err != nil {
		return none, err
	}
	for _, column := range bound.Defaults {
		m.Set = append(m.Set, fdw.Assignment{Column: column})
	}
	return modifier.Modify(x.ctx, x.env, m)
}

func (x *execution) editRows(c change) (int64, error) {
	reader, err := x.open(c.rows)
	if err == nil {
		reader, err = x.inFull(reader, c.rows)
	}
	if err != nil {
		return 0, err
	}
	defer reader.Close()
	c.edit.Reader = reader
	c.edit.Rows = x.checked(x.ctx, c.edit.Rows, c.edit.Keys)
	return c.editor.Edit(x.ctx, x.env, c.edit)
}

func (x *execution) truncateForeign(stmt *pg_query.TruncateStmt, table *plan.Table) error {
	only := func(name *pg_query.Node) bool { return !name.GetRangeVar().Inh }
	if stmt.RestartSeqs || stmt.Behavior == pg_query.DropBehavior_DROP_CASCADE || slices.ContainsFunc(stmt.Relations, only) {
		return types.Unsupported("TRUNCATE of a foreign table with ONLY, RESTART IDENTITY or CASCADE")
	}
	if err := x.view.CheckTable(table, model.Truncate); err != nil {
		return err
	}
	w, err := x.writer("TRUNCATE", table)
	if err != nil {
		return err
	}
	truncater, err := ability[fdw.Truncater](w, "TRUNCATE")
	if err != nil {
		return err
	}
	return truncater.Truncate(x.ctx, table)
}

// explainWrite shows the statement that the source gets, or the query whose rows it gets.
func (x *execution) explainWrite(node *pg_query.Node, options query.ExplainOptions) ([]string, error) {
	command, bound := writeCommand(node), x.statement.bound.write
	if options.Analyze {
		return nil, types.Unsupported("EXPLAIN ANALYZE of %s", command)
	}
	if err := x.checkPrivileges(command, bound); err != nil {
		return nil, err
	}
	lines, rows := []string{command[:1] + strings.ToLower(command[1:]) + " on " + bound.Table.Schema + "." + bound.Table.Name}, bound.Query
	if command != "INSERT" {
		if x.tx.writes == nil {
			defer x.abandonWrites()
		}
		w, err := x.joinWrites(command, bound.Table)
		if err != nil {
			return nil, err
		}
		x.own = w.sofar()
		c, err := x.planChange(node)
		if err != nil || c.editor == nil {
			return append(lines, "  Remote: "+c.whole.Native), err
		}
		lines, rows = append(lines, "  Changed by key: "+c.reason), c.rows
	}
	below, err := x.explainQuery(rows, options)
	for i, line := range below {
		if below[i] = "      " + line; i == 0 {
			below[i] = "  ->  " + line
		}
	}
	return slices.Concat(lines, below), err
}
