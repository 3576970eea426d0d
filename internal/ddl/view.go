package ddl

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgerrcode"
	pg_query "github.com/pganalyze/pg_query_go/v6"

	"github.com/pgweave/pgweave/fdw/pgdef"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/catalog"
	"github.com/pgweave/pgweave/internal/catalog/model"
	"github.com/pgweave/pgweave/internal/catalog/system"
	"github.com/pgweave/pgweave/sqlfront"
)

// offline is a sqlfront.Catalog that asks no source for the names that it lacks.
type offline struct{ *system.Scope }

func (o offline) Table(schema, name string) (*plan.Table, error) { return o.Find(schema, name), nil }

func (c *command) createView(s *pg_query.ViewStmt) error {
	if s.WithCheckOption > pg_query.ViewCheckOption_NO_CHECK_OPTION {
		return types.Unsupported("WITH CHECK OPTION")
	}
	r, err := c.newView(s.View, s.Aliases)
	if err != nil {
		return err
	}
	if err := setViewOptions(r.View, s.Options, false); err != nil {
		return err
	}
	return c.putView(r, s.Replace || c.redefine)
}

// newView makes a relation of the statement's query.
func (c *command) newView(name *pg_query.RangeVar, aliases []*pg_query.Node) (*model.Relation, error) {
	definition, results, err := c.bindView()
	if err != nil {
		return nil, err
	}
	schema, err := c.place(name)
	if err != nil {
		return nil, err
	}
	r := &model.Relation{Entry: c.newEntry(name.Relname, schema), Schema: schema.OID, View: definition}
	for _, needed := range r.Needs() {
		if model.Get[model.Object](c.state, needed) == nil {
			return nil, types.Unsupported("a view on a temporary table")
		}
	}
	return r, addViewColumns(r, results, system.Strings(aliases))
}

func (c *command) putView(r *model.Relation, replace bool) error {
	if old := c.state.Relation(r.Schema, r.Name); old != nil {
		if !replace {
			return duplicate(pgerrcode.DuplicateTable, "relation", r.Name)
		}
		if err := c.replaceView(old, r); err != nil {
			return err
		}
	}
	c.put(r)
	return nil
}

// setViewOptions has nothing to store for security_barrier, since every view is one.
func setViewOptions(view *plan.View, options []*pg_query.Node, reset bool) error {
	for _, node := range options {
		def := node.GetDefElem()
		if def.Defname != "security_invoker" && def.Defname != "security_barrier" {
			return types.Unsupported("the option %s of a view", def.Defname)
		}
		on, err := types.ParseText(types.DefaultEnv(), types.Bool.Type(), OptionText(def))
		if err != nil {
			return types.Errorf(pgerrcode.InvalidParameterValue, `invalid value for boolean option "%s"`, def.Defname)
		}
		if def.Defname == "security_invoker" {
			view.Invoker = on == true && !reset
		}
	}
	return nil
}

// OptionText is the argument of an option in parentheses. Having none means true.
func OptionText(option *pg_query.DefElem) string {
	switch arg := option.Arg.GetNode().(type) {
	case nil:
		return "true"
	case *pg_query.Node_Integer:
		return strconv.Itoa(int(arg.Integer.Ival))
	case *pg_query.Node_Float:
		return arg.Float.Fval
	case *pg_query.Node_Boolean:
		return strconv.FormatBool(arg.Boolean.Boolval)
	case *pg_query.Node_TypeName:
		return strings.Join(system.Strings(arg.TypeName.Names), ".")
	case *pg_query.Node_AStar:
		return "*"
	}
	return option.Arg.GetString_().GetSval()
}

// columnGrants keeps the grants on a view's columns with their names, wherever a new definition puts those.
func columnGrants(old, r *model.Relation) map[int16]model.ACL {
	grants := map[int16]model.ACL{}
	for _, column := range r.Columns {
		if i := old.ColumnNamed(column.Name); i >= 0 && old.ColumnACL[old.Columns[i].Number] != nil {
			grants[column.Number] = old.ColumnACL[old.Columns[i].Number]
		}
	}
	return grants
}

// bindView binds the query of the statement, as its author wrote it.
func (c *command) bindView() (*plan.View, []plan.Result, error) {
	text := c.Statement.Text
	start, end, err := queryBounds(text)
	if err != nil {
		return nil, nil, err
	}
	view := c.client.View(c.ctx)
	definition, results, err := sqlfront.BindView(sqlfront.Context{Catalog: view, Env: c.Env, Source: text[start:end]}, text[start:end])
	if failure, ok := errors.AsType[*types.Error](err); ok && failure.Position > 0 {
		earlier, _, _ := strings.Cut(c.Statement.Source, text)
		moved := *failure
		moved.Position += int32(utf8.RuneCountInString(earlier + text[:start]))
		return nil, nil, &moved
	}
	// Binding may have imported a table that was new at its source.
	c.startFrom(view.State)
	return definition, results, err
}

// queryBounds finds the query in CREATE VIEW, without the comments around it.
func queryBounds(text string) (start, end int, err error) {
	scanned, err := pg_query.Scan(text)
	if err != nil {
		return 0, 0, err
	}
	tokens, end := scanned.Tokens, len(text)
	for last := len(tokens) - 1; isPadding(tokens[last]); last-- {
		end = int(tokens[last].Start)
	}
	tokens = slices.DeleteFunc(tokens, isPadding)
	// WITH [NO] DATA is no part of a materialized view's query.
	for _, ending := range [][]pg_query.Token{{pg_query.Token_WITH, pg_query.Token_DATA_P}, {pg_query.Token_WITH, pg_query.Token_NO, pg_query.Token_DATA_P}} {
		last := tokens[len(tokens)-len(ending):]
		if slices.EqualFunc(last, ending, func(t *pg_query.ScanToken, kind pg_query.Token) bool { return t.Token == kind }) {
			return queryBounds(text[:last[0].Start])
		}
	}
	for i := 1; start == 0; i++ {
		switch previous := tokens[i-1].Token; {
		case previous == pg_query.Token_RECURSIVE && tokens[i].Token == pg_query.Token_VIEW:
			return 0, 0, types.Unsupported("CREATE RECURSIVE VIEW").WithHint("Use WITH RECURSIVE in the view's query.")
		case previous != pg_query.Token_ASCII_46 && tokens[i].Token == pg_query.Token_AS:
			start = int(tokens[i+1].Start)
		}
	}
	return start, len(strings.TrimRight(text[:end], " \t\r\n\f")), nil
}

// isPadding reports whether a token is a comment or a semicolon.
func isPadding(t *pg_query.ScanToken) bool {
	return t.Token == pg_query.Token_SQL_COMMENT || t.Token == pg_query.Token_C_COMMENT || t.Token == pg_query.Token_ASCII_59
}

func addViewColumns(r *model.Relation, results []plan.Result, aliases []string) error {
	if len(aliases) > len(results) {
		return types.Errorf(pgerrcode.SyntaxError, "CREATE VIEW specifies more column names than columns")
	}
	for i, result := range results {
		if i < len(aliases) {
			result.Name = aliases[i]
		}
		if err := cmp.Or(checkNewColumn(r, result.Name), checkColumnType(result.Name, result.Type)); err != nil {
			return err
		}
		r.AddColumn(plan.TableColumn{Name: result.Name, Type: result.Type})
	}
	return nil
}

// replaceView makes r take the place of old, whose columns it must keep. --init may
// change those of a view that no other reads.
func (c *command) replaceView(old, r *model.Relation) error {
	if old.Kind() != r.Kind() {
		return types.Errorf(pgerrcode.WrongObjectType, `"%s" is not a %s`, old.Name, r.Kind())
	}
	if err := c.scope().CheckOwner(old); err != nil {
		return err
	}
	r.Entry, r.ColumnACL = old.Entry, columnGrants(old, r)
	users := c.withDependents([]model.Object{old})
	if slices.ContainsFunc(users, func(user model.Object) bool { return slices.Contains(r.Needs(), user.ID()) }) {
		return types.Errorf(pgerrcode.InvalidObjectDefinition, `infinite recursion detected in rules for relation "%s"`, r.Name)
	}
	if c.redefine && len(users) == 1 {
		return nil
	}
	const code = pgerrcode.InvalidTableDefinition
	if len(r.Columns) < len(old.Columns) {
		return types.Errorf(code, "cannot drop columns from view")
	}
	for i, was := range old.Columns {
		switch is := r.Columns[i]; {
		case is.Name != was.Name:
			return types.Errorf(code, `cannot change name of view column "%s" to "%s"`, was.Name, is.Name).
				WithHint("Use ALTER VIEW ... RENAME COLUMN ... to change name of view column instead.")
		case is.Type != was.Type:
			return types.Errorf(code, `cannot change data type of view column "%s" from %s to %s`, was.Name, was.Type, is.Type)
		}
		r.Columns[i].Comment = was.Comment
	}
	return nil
}

// retypeViews gives each view the column types that its query has now, after a
// source's columns have changed. A view that no longer binds says so when it is read.
func retypeViews(state *model.State) *model.State {
	ctx := sqlfront.Context{Catalog: offline{&system.Scope{State: state, Role: model.AdministratorOID}}, Env: types.DefaultEnv()}
	var views []model.Object
	for _, r := range model.All[*model.Relation](state) {
		if r.View == nil || r.Materialized != nil {
			continue
		}
		ctx.Source = "TABLE " + pgdef.QuoteIdent(state.Table(r.OID).Schema) + "." + pgdef.QuoteIdent(r.Name)
		if _, results, err := sqlfront.BindView(ctx, ctx.Source); err == nil {
			r = r.Copy()
			for i, result := range results {
				r.Columns[i].Type = result.Type
			}
			views = append(views, r)
		}
	}
	return catalog.WithChanged(state, views...)
}
