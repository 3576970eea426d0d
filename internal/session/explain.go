package session

import (
	"strings"

	"github.com/jackc/pgerrcode"
	pg_query "github.com/pganalyze/pg_query_go/v6"

	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/ddl"
	"github.com/pgweave/pgweave/internal/query"
)

func (x *execution) explain(stmt *pg_query.ExplainStmt) (result, error) {
	options, err := explainOptions(stmt.Options)
	if err != nil {
		return result{}, err
	}
	lines, err := x.explainStatement(stmt.Query, options)
	if err != nil {
		return result{}, err
	}
	rows := make([][]types.Value, len(lines))
	for i, line := range lines {
		rows[i] = []types.Value{line}
	}
	return textRows("EXPLAIN", x.portal.columns, rows)
}

func (x *execution) explainStatement(node *pg_query.Node, options query.ExplainOptions) ([]string, error) {
	if node.GetExecuteStmt() != nil {
		if err := x.callPrepared(node.GetExecuteStmt()); err != nil {
			return nil, err
		}
		node = x.statement.Node
	}
	if writeCommand(node) != "" {
		return x.explainWrite(node, options)
	}
	if selected := node.GetSelectStmt(); selected == nil || intoClause(selected) != nil {
		return nil, types.Unsupported("EXPLAIN of a statement other than SELECT, INSERT, UPDATE, DELETE or EXECUTE")
	}
	return x.explainQuery(x.statement.bound.query, options)
}

func (x *execution) explainQuery(bound *plan.Query, options query.ExplainOptions) ([]string, error) {
	request, err := x.request(bound)
	if err != nil {
		return nil, err
	}
	if view := bound.Concealed; view != "" {
		// Counts and estimates would include the hidden rows.
		if options.Costs = false; options.Analyze {
			return nil, types.Errorf(pgerrcode.InsufficientPrivilege, "permission denied to EXPLAIN ANALYZE view %s, which hides rows", view)
		}
	}
	lines, err := x.hub.Runner.Explain(x.ctx, request, options)
	if x.view.ReadsInPart(bound) {
		err = concealMisfit(err)
	}
	return lines, err
}

func explainOptions(list []*pg_query.Node) (query.ExplainOptions, error) {
	options := query.ExplainOptions{Costs: true}
	for _, node := range list {
		name, value := node.GetDefElem().Defname, ddl.OptionText(node.GetDefElem())
		var flag *bool
		switch name {
		case "format":
			if value == "text" {
				continue
			}
			if value == "json" || value == "xml" || value == "yaml" {
				return options, types.Unsupported("EXPLAIN (FORMAT %s)", strings.ToUpper(value))
			}
			return options, types.Errorf(pgerrcode.InvalidParameterValue, `unrecognized value for EXPLAIN option "format": "%s"`, value)
		case "analyze":
			flag = &options.Analyze
		case "costs":
			flag = &options.Costs
		case "verbose", "buffers", "timing", "summary", "settings", "wal", "memory":
			flag = new(bool) // they add detail that pgweave either always shows or does not have
		case "generic_plan", "serialize":
			return options, types.Unsupported("EXPLAIN (%s)", strings.ToUpper(name))
		default:
			return options, types.Errorf(pgerrcode.SyntaxError, `unrecognized EXPLAIN option "%s"`, name)
		}
		switch strings.ToLower(value) {
		case "true", "on", "1":
			*flag = true
		case "false", "off", "0":
			*flag = false
		default:
			return options, types.Errorf(pgerrcode.SyntaxError, "%s requires a Boolean value", name)
		}
	}
	return options, nil
}
