package session

import (
	"strings"

	"github.com/jackc/pgerrcode"
	pg_query "github.com/pganalyze/pg_query_go/v6"

	"github.com/pgweave/pgweave/fdw/pgdef"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/ddl"
	"github.com/pgweave/pgweave/internal/settings"
	"github.com/pgweave/pgweave/wire"
)

func (x *execution) set(stmt *pg_query.VariableSetStmt) (tag string, err error) {
	if stmt.IsLocal && !x.tx.inBlock() {
		x.warn(outsideBlock("SET LOCAL"))
	}
	switch stmt.Kind {
	case pg_query.VariableSetKind_VAR_SET_VALUE:
		value, err := x.settingValue(stmt)
		if err != nil {
			return "", err
		}
		return "SET", x.assign(stmt.Name, value, stmt.IsLocal)
	case pg_query.VariableSetKind_VAR_SET_CURRENT:
		_, value, err := x.settings.Show(stmt.Name)
		if err != nil {
			return "", err
		}
		return "SET", x.assign(stmt.Name, value, stmt.IsLocal)
	case pg_query.VariableSetKind_VAR_SET_DEFAULT:
		return "SET", x.settings.Reset(stmt.Name, stmt.IsLocal)
	case pg_query.VariableSetKind_VAR_RESET:
		return "RESET", x.settings.Reset(stmt.Name, false)
	case pg_query.VariableSetKind_VAR_RESET_ALL:
		return "RESET", x.settings.ResetAll()
	}
	switch stmt.Name {
	case "SESSION CHARACTERISTICS":
		return "SET", x.setModes("default_", stmt.Args, stmt.IsLocal)
	case "TRANSACTION":
		if !x.tx.inBlock() {
			x.warn(outsideBlock("SET TRANSACTION"))
		}
		return "SET", x.setModes("", stmt.Args, true)
	}
	return "", types.Unsupported("SET %s", stmt.Name)
}

func (x *execution) assign(name, value string, local bool) error {
	before := x.settings.Get(name)
	if err := x.settings.Set(name, value, local); err != nil || len(x.tx.savepoints) == 1 {
		return err
	}
	switch after := x.settings.Get(name); {
	case name == settings.TransactionIsolation && after != before, name == settings.TransactionDeferred,
		name == settings.TransactionReadOnly && before == "on" && after == "off":
		return types.Errorf(pgerrcode.ActiveSQLTransaction, `parameter "%s" cannot be changed in a subtransaction`, name)
	}
	return nil
}

// setModes applies ISOLATION LEVEL, READ ONLY and DEFERRABLE, which the parser names
// after their settings.
func (x *execution) setModes(prefix string, modes []*pg_query.Node, local bool) error {
	for _, node := range modes {
		mode := node.GetDefElem()
		if err := x.assign(prefix+mode.Defname, ddl.ConstantText(mode.Arg.GetAConst()), local); err != nil {
			return err
		}
	}
	return nil
}

func (x *execution) settingValue(stmt *pg_query.VariableSetStmt) (string, error) {
	if stmt.Args[0].GetTypeCast() != nil {
		return x.intervalZone(stmt.Args)
	}
	args := make([]string, len(stmt.Args))
	for i, arg := range stmt.Args {
		if arg.GetAConst() == nil {
			return "", types.Errorf(pgerrcode.SyntaxError, "SET takes no parameters")
		}
		args[i] = ddl.ConstantText(arg.GetAConst())
	}
	return settings.Join(stmt.Name, args, pgdef.QuoteIdent)
}

// intervalZone reads the argument of SET TIME ZONE INTERVAL.
func (x *execution) intervalZone(args []*pg_query.Node) (string, error) {
	values, err := x.evaluate(args, []types.OID{types.Interval})
	if err != nil {
		return "", err
	}
	span := values[0].(types.Span)
	if span.Months != 0 || span.Days != 0 {
		return "", types.Errorf(pgerrcode.InvalidParameterValue, "a time zone's interval cannot hold months or days")
	}
	zone, err := types.OffsetZone(int(span.Micros / 1e6))
	return zone.String(), err
}

func (s *Session) showColumns(stmt *pg_query.VariableShowStmt) ([]wire.Column, error) {
	if stmt.Name == "all" {
		return textColumns("name", "setting", "description"), nil
	}
	name, _, err := s.settings.Show(stmt.Name)
	return textColumns(name), err
}

func (x *execution) show(stmt *pg_query.VariableShowStmt) (result, error) {
	columns, err := x.showColumns(stmt)
	if err != nil {
		return result{}, err
	}
	if stmt.Name != "all" {
		_, value, err := x.settings.Show(stmt.Name)
		if err != nil {
			return result{}, err
		}
		return textRows("SHOW", columns, [][]types.Value{{value}})
	}
	var rows [][]types.Value
	for _, row := range x.settings.Rows() {
		name, value, err := x.settings.Show(row["name"].(string))
		if err != nil {
			return result{}, err
		}
		rows = append(rows, []types.Value{name, value, nil})
	}
	return textRows("SHOW", columns, rows)
}

func (x *execution) discard(target pg_query.DiscardMode) (tag string, err error) {
	tag = strings.Replace(target.String(), "_", " ", 1)
	switch target {
	case pg_query.DiscardMode_DISCARD_ALL:
		if x.tx.inBlock() || x.tx.pipelined {
			return "", types.Errorf(pgerrcode.ActiveSQLTransaction, "DISCARD ALL cannot run inside a transaction block or a pipeline")
		}
		x.closeOtherPortals()
		x.deallocateAll()
		x.temp.DropAll()
		if err := x.settings.Reset("session_authorization", false); err != nil {
			return "", err
		}
		return tag, x.settings.ResetAll()
	case pg_query.DiscardMode_DISCARD_TEMP:
		for _, table := range x.TempTables() {
			if err := x.checkUnused("DROP TABLE", table); err != nil {
				return "", err
			}
		}
		x.temp.DropAll()
	case pg_query.DiscardMode_DISCARD_PLANS:
		x.cache = statementCache{}
	}
	return tag, nil
}
