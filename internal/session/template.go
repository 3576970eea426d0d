package session

import (
	"slices"
	"strconv"
	"strings"

	pg_query "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/proto"

	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/ddl"
)

// template stands for the SELECTs that differ only in the literals that their WHERE
// compares columns with, so that they are parsed and bound once. The literals become
// parameters, which get the same types and are folded before anything is pushed.
// Elsewhere a literal may be more than a value: ORDER BY 1, or varchar(10).
type template struct {
	statement
	pieces []string // the text around the literals
	quoted []bool
}

// shapeOf drops digits and quoted text. It only finds a candidate, which match checks.
func shapeOf(dst []byte, sql string) []byte {
	quoted := false
	for i := range len(sql) {
		if c := sql[i]; c == '\'' {
			quoted = !quoted
		} else if !quoted && (c < '0' || c > '9') {
			dst = append(dst, c)
		}
	}
	return dst
}

// cutLiteral splits off an int4 or a plain string at the start of text.
func cutLiteral(text string, quoted bool) (value, rest string, ok bool) {
	if !quoted {
		rest = strings.TrimLeft(text, "0123456789")
		value = text[:len(text)-len(rest)]
		_, err := strconv.ParseInt(value, 10, 32)
		return value, rest, err == nil
	}
	if text, ok = strings.CutPrefix(text, "'"); !ok {
		return "", "", false
	}
	return strings.Cut(text, "'")
}

// newTemplate gives nil for a statement without such literals, or that may have parameters of its own.
func newTemplate(st *statement) *template {
	if selected := st.Node.GetSelectStmt(); selected.GetWhereClause() == nil || selected.IntoClause != nil || strings.Contains(st.Source, "$") {
		return nil
	}
	t := &template{statement: statement{Statement: st.Statement}}
	t.Node = proto.CloneOf(st.Node)
	end := 0
	for _, node := range comparedLiterals(nil, t.Node.GetSelectStmt().WhereClause) {
		constant := node.GetAConst()
		start, quoted := int(constant.Location), constant.GetSval() != nil
		if start < end || !quoted && constant.GetIval() == nil {
			continue
		}
		// This leaves alone -1, 0x1, 0_0, E'a', 'a''b' and the like.
		value, rest, ok := cutLiteral(st.Source[start:], quoted)
		if !ok || value != ddl.ConstantText(constant) || rest != "" && !strings.ContainsAny(rest[:1], " \t\r\n),;") {
			continue
		}
		t.pieces, t.quoted, t.declared = append(t.pieces, st.Source[end:start]), append(t.quoted, quoted), append(t.declared, types.Int4)
		if end = len(st.Source) - len(rest); quoted {
			t.declared[len(t.declared)-1] = 0
		}
		node.Node = pg_query.MakeParamRefNode(int32(len(t.declared)), constant.Location).Node
	}
	if t.pieces == nil {
		return nil
	}
	t.pieces = append(t.pieces, st.Source[end:])
	return t
}

var comparisons = []string{"=", "<>", "<", "<=", ">", ">="}

// comparedLiterals lists the right sides of column = literal and its kin, under AND, OR and NOT.
func comparedLiterals(found []*pg_query.Node, cond *pg_query.Node) []*pg_query.Node {
	for _, arg := range cond.GetBoolExpr().GetArgs() {
		found = comparedLiterals(found, arg)
	}
	e := cond.GetAExpr()
	if e.GetKind() == pg_query.A_Expr_Kind_AEXPR_OP && e.Lexpr.GetColumnRef() != nil && e.Rexpr.GetAConst() != nil &&
		slices.Contains(comparisons, strings.Join(names(e.Name), ".")) {
		found = append(found, e.Rexpr)
	}
	return found
}

// match gives the literals of a text that is the template's in every other byte.
func (t *template) match(sql string) (literals []string, ok bool) {
	literals = make([]string, len(t.quoted))
	for i, quoted := range t.quoted {
		if sql, ok = strings.CutPrefix(sql, t.pieces[i]); !ok {
			return nil, false
		}
		if literals[i], sql, ok = cutLiteral(sql, quoted); !ok {
			return nil, false
		}
	}
	return literals, sql == t.pieces[len(t.quoted)]
}

// fromTemplate gives a query's statement and parameters, or nil. It reports no error:
// the query is then parsed, and fails with the positions of its own text.
func (s *Session) fromTemplate(sql string) (*statement, []types.Value) {
	t := s.cache.template(sql)
	if t == nil || s.tx.failed {
		return nil, nil
	}
	literals, ok := t.match(sql)
	if !ok || types.CheckText(sql) != nil || s.bind(&t.statement) != nil {
		return nil, nil
	}
	env, params := s.presentEnv(), make([]types.Value, len(literals))
	for i, literal := range literals {
		var err error
		if params[i], err = types.ParseText(env, t.bound.query.Params[i].Type(), literal); err != nil {
			return nil, nil
		}
	}
	st := t.statement
	st.shown = sql
	return &st, params
}
