package sqlgen

import (
	"slices"
	"strconv"
	"strings"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// Row is one signature that a target computes exactly.
type Row struct {
	Sig    string
	Guard  Guard  // nil if the rendering is exact for all arguments
	Render string // with $1 to $9 for the arguments
}

// Guard tells whether a rendering is exact for these arguments.
type Guard func(env *types.Env, args []Value) bool

// Table holds a dialect's rows by signature. The first row whose guard passes is used.
type Table map[string][]Row

// NewTable indexes rows.
func NewTable(rows ...[]Row) Table {
	table := Table{}
	for _, row := range slices.Concat(rows...) {
		table[row.Sig] = append(table[row.Sig], row)
	}
	return table
}

// Render writes a call, or refuses it.
func (t Table) Render(env *types.Env, sig string, args []Value) (string, error) {
	rows, known := t[sig]
	if !known {
		return "", fdw.Refuse("the source has no exact %s", sig)
	}
	for _, row := range rows {
		if (row.Guard == nil || row.Guard(env, args)) && repeatable(row.Render, args) {
			return Fill(row.Render, args...), nil
		}
	}
	return "", fdw.Refuse("the source has no exact %s for these arguments", sig)
}

// maxRepeatedBytes stops renderings that repeat an argument from doubling the SQL
// at each level of nesting.
const maxRepeatedBytes = 400

func repeatable(template string, args []Value) bool {
	for i, arg := range args {
		if strings.Count(template, "$"+strconv.Itoa(i+1)) > 1 && !arg.Repeatable() {
			return false
		}
	}
	return true
}

// Repeatable reports whether v may be written more than once.
func (v Value) Repeatable() bool {
	return len(v.SQL) <= maxRepeatedBytes && (v.Expr == nil || !plan.IsVolatile(v.Expr))
}

// Constant gives v's value if it is a constant other than NULL.
func (v Value) Constant() (types.Value, bool) {
	if c, ok := v.Expr.(*plan.Const); ok && c.Value != nil {
		return c.Value, true
	}
	return nil, false
}

// Fill puts the arguments' SQL in place of $1 to $9. It never looks inside them.
func Fill(template string, args ...Value) string {
	var out strings.Builder
	for i := 0; i < len(template); i++ {
		if template[i] == '$' && i+1 < len(template) && template[i+1] >= '1' && template[i+1] <= '9' {
			i++
			out.WriteString(args[template[i]-'1'].SQL)
		} else {
			out.WriteByte(template[i])
		}
	}
	return out.String()
}

// ConstantWhere passes when argument n, counted from 1, is a constant that passes test.
func ConstantWhere[T any](n int, test func(T) bool) Guard {
	return func(_ *types.Env, args []Value) bool {
		value, _ := args[n-1].Constant()
		constant, ok := value.(T)
		return ok && test(constant)
	}
}

// WordIn passes when argument n is one of the lower-case words, in any case.
func WordIn(n int, words ...string) Guard {
	return ConstantWhere(n, func(s string) bool { return slices.Contains(words, strings.ToLower(s)) })
}

// InUTC passes when the client's time zone is UTC.
func InUTC(env *types.Env, _ []Value) bool { return env.InUTC() }

// All passes when all the guards do.
func All(guards ...Guard) Guard {
	return func(env *types.Env, args []Value) bool {
		return !slices.ContainsFunc(guards, func(g Guard) bool { return !g(env, args) })
	}
}
