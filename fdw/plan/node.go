package plan

import (
	"slices"

	"github.com/pgweave/pgweave/fdw/types"
)

// Query is a bound SELECT.
type Query struct {
	Root    Node
	Results []Result // one for each column of Root's output
	Params  []types.OID
	NextID  ColumnID // the least ID that the plan does not use
	Reads   []*Read
	// Concealed names a view that hides rows from the client, if the query reads one.
	Concealed string
}

// Result describes a result column to the client.
type Result struct {
	Name   string
	Type   types.Type
	Table  uint32 // the relation and column that it comes from, or 0
	Column int16
}

// Node is a relational operator. Filter, Project, Limit and Expand keep the order
// of their input.
type Node interface{ Output() []*Column }

// Scan reads a table that is not a view.
type Scan struct {
	Table  *Table
	Fields []ScanField
	// Filters are the conditions that the source accepted, as exact or inexact.
	// They may use columns of Tested, which are not part of the output.
	Filters []Expr
	Tested  []ScanField
	// Hints are conditions that spare work, such as the keys of a join's other
	// side. The source applies those that pay, and may return extra rows.
	Hints []Expr
}

// ScanField binds a plan's column to a column of the table.
type ScanField struct {
	Column *Column
	Index  int // in Table.Columns
	Mode   FieldMode
}

// FieldMode tells what a scan of an Untidy table does with a misfit: a stored
// value that its column cannot hold.
type FieldMode uint8

// The field modes.
const (
	RaiseMisfit    FieldMode = iota // the scan fails
	NullMisfit                      // the value is NULL
	DescribeMisfit                  // the column is text: a misfit's error message, and else NULL
)

// Values is a list of rows. A SELECT without FROM reads one row of no columns.
type Values struct {
	Columns []*Column
	Rows    [][]Expr
}

// Filter keeps the rows for which Cond is true.
type Filter struct {
	Input Node
	Cond  Expr
}

// Item is an output column with the expression that computes it. An item that
// passes an input column on has that column as both.
type Item struct {
	Column *Column
	Expr   Expr
}

// Project computes its output from each input row.
type Project struct {
	Input Node
	Items []Item
}

// JoinKind is a kind of join. A right join is a left join with its sides swapped.
type JoinKind uint8

// The kinds of join. Semi and anti joins output their left side only.
const (
	InnerJoin JoinKind = iota
	LeftJoin
	FullJoin
	SemiJoin
	AntiJoin
)

// Join joins two inputs. On is never nil.
type Join struct {
	Kind        JoinKind
	Left, Right Node
	On          Expr
	Lateral     bool // Right refers to Left's columns
}

// SortKey is one key of an order.
type SortKey struct {
	Expr       Expr
	Desc       bool
	NullsFirst bool
}

// AggregateCall computes one output column of an Aggregate or a Window.
//
// For an ordered-set aggregate Order is WITHIN GROUP, and Args are the direct
// arguments, over the output columns of the Aggregate's Groups. GROUPING(...) is the
// function "grouping(any)", whose Args are such columns.
type AggregateCall struct {
	Column   *Column
	Func     *Func
	Args     []Expr
	Distinct bool
	Order    []SortKey
	Filter   Expr // nil for none
}

// Aggregate groups its input. Without Groups and Sets it gives exactly one row.
// SELECT DISTINCT is an Aggregate without Calls. Group columns have IDs of their own.
type Aggregate struct {
	Input  Node
	Groups []Item
	Sets   [][]int // grouping sets, as indexes into Groups; nil for plain GROUP BY
	Calls  []AggregateCall
	// Partial lets a group come in several rows, each for some of its input. Only a
	// fdw.PartialAggregator is offered such a node, and a local step combines the rows.
	Partial bool
}

// FrameMode is the unit of a window frame, spelled as in SQL.
type FrameMode string

// The frame modes.
const (
	RowsFrame   FrameMode = "ROWS"
	RangeFrame  FrameMode = "RANGE"
	GroupsFrame FrameMode = "GROUPS"
)

// BoundKind is one end of a window frame, spelled as in SQL.
type BoundKind string

// The kinds of frame bound.
const (
	UnboundedPreceding BoundKind = "UNBOUNDED PRECEDING"
	Preceding          BoundKind = "PRECEDING"
	CurrentRow         BoundKind = "CURRENT ROW"
	Following          BoundKind = "FOLLOWING"
	UnboundedFollowing BoundKind = "UNBOUNDED FOLLOWING"
)

// Bound is one end of a frame. Preceding and Following have an Offset.
type Bound struct {
	Kind   BoundKind
	Offset Expr
}

// Frame is a window frame, with its defaults filled in.
type Frame struct {
	Mode       FrameMode
	Start, End Bound
	Exclude    string // "", "CURRENT ROW", "GROUP" or "TIES"
}

// WindowCall is a window function, or an aggregate used as one.
type WindowCall struct {
	Call      AggregateCall
	Partition []Expr
	Order     []SortKey
	Frame     Frame
}

// Window adds one column to its input for each call.
type Window struct {
	Input Node
	Calls []WindowCall
}

// Sort orders its input.
type Sort struct {
	Input Node
	Keys  []SortKey
}

// Limit skips and keeps rows. Count and Offset are bigint, and nil when absent.
type Limit struct {
	Input         Node
	Count, Offset Expr
	// Barrier marks the top of a view that hides rows, beneath which nothing that can
	// fail may move. It keeps every row, and is never offered to a source.
	Barrier bool
}

// SetKind is a set operation, spelled as in SQL.
type SetKind string

// The set operations.
const (
	Union     SetKind = "UNION"
	Intersect SetKind = "INTERSECT"
	Except    SetKind = "EXCEPT"
)

// SetOp combines two inputs whose outputs match Columns by position and OID.
type SetOp struct {
	Kind        SetKind
	All         bool
	Left, Right Node
	Columns     []*Column
}

// With computes Body once, for the CTERefs with its ID in Input. If it is
// recursive, Body is a Union whose right side refers to it too. A CTE that can be
// inlined has no With.
type With struct {
	ID        ColumnID
	Name      string
	Body      Node
	Recursive bool
	Input     Node
}

// CTERef reads a With's rows. Columns match its Body's output by position.
type CTERef struct {
	ID      ColumnID
	Name    string
	Columns []*Column
}

// Expand repeats each input row for the rows of its set-returning Calls, which
// advance together and are padded with NULL. Each item's Expr is a Call whose
// type is that of one row. A function in FROM expands a single empty row.
type Expand struct {
	Input      Node
	Calls      []Item
	Ordinality *Column // bigint, from 1; nil for none
}

// Output implements Node.
func (n *Scan) Output() []*Column {
	return mapSlice(n.Fields, func(f ScanField) *Column { return f.Column })
}

// Output implements Node.
func (n *Values) Output() []*Column { return n.Columns }

// Output implements Node.
func (n *Filter) Output() []*Column { return n.Input.Output() }

// Output implements Node.
func (n *Project) Output() []*Column { return itemColumns(n.Items) }

// Output implements Node.
func (n *Join) Output() []*Column {
	if n.Kind == SemiJoin || n.Kind == AntiJoin {
		return n.Left.Output()
	}
	return slices.Concat(n.Left.Output(), n.Right.Output())
}

// Output implements Node.
func (n *Aggregate) Output() []*Column {
	return append(itemColumns(n.Groups), mapSlice(n.Calls, func(c AggregateCall) *Column { return c.Column })...)
}

// Output implements Node.
func (n *Window) Output() []*Column {
	return slices.Concat(n.Input.Output(), mapSlice(n.Calls, func(c WindowCall) *Column { return c.Call.Column }))
}

// Output implements Node.
func (n *Sort) Output() []*Column { return n.Input.Output() }

// Output implements Node.
func (n *Limit) Output() []*Column { return n.Input.Output() }

// Output implements Node.
func (n *SetOp) Output() []*Column { return n.Columns }

// Output implements Node.
func (n *With) Output() []*Column { return n.Input.Output() }

// Output implements Node.
func (n *CTERef) Output() []*Column { return n.Columns }

// Output implements Node.
func (n *Expand) Output() []*Column {
	columns := slices.Concat(n.Input.Output(), itemColumns(n.Calls))
	if n.Ordinality != nil {
		columns = append(columns, n.Ordinality)
	}
	return columns
}

func itemColumns(items []Item) []*Column {
	return mapSlice(items, func(item Item) *Column { return item.Column })
}

func mapSlice[A, B any](in []A, f func(A) B) []B {
	if in == nil {
		return nil
	}
	out := make([]B, len(in))
	for i, a := range in {
		out[i] = f(a)
	}
	return out
}
