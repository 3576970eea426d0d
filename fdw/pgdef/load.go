package pgdef

import (
	_ "embed" // the tables
	"iter"
	"strconv"
	"strings"
	"sync"

	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// The first line of each file names its columns.
var (
	//go:embed types.tsv
	typeRows string
	//go:embed functions.tsv
	functionRows string
	//go:embed operators.tsv
	operatorRows string
	//go:embed casts.tsv
	castRows string
)

type typeIndex struct {
	all    []*Type
	byOID  map[types.OID]*Type
	byName map[string]*Type
}

var typeTable = sync.OnceValue(func() typeIndex {
	index := typeIndex{byOID: map[types.OID]*Type{}, byName: map[string]*Type{}}
	for row := range rows(typeRows) {
		letters, io := row[4], strings.Split(row[10], ",")
		t := &Type{
			OID: number[types.OID](row[0]), SQLName: row[2], Length: number[int16](row[3]),
			Kind: letters[0], Category: letters[1], Delimiter: letters[2], Align: letters[3], Storage: letters[4],
			Preferred: strings.Contains(letters[5:], "p"), ByValue: strings.Contains(letters[5:], "v"),
			Elem: number[types.OID](row[5]), Array: number[types.OID](row[6]), Base: number[types.OID](row[7]),
			Mod: number[int32](row[8]), Collation: number[uint32](row[9]),
		}
		t.Schema, t.Name = splitName(row[1])
		for i, function := range []*uint32{&t.Input, &t.Output, &t.Receive, &t.Send, &t.ModInput, &t.ModOutput} {
			*function = number[uint32](io[i])
		}
		index.all, index.byOID[t.OID], index.byName[t.Name] = append(index.all, t), t, t
	}
	return index
})

type functionIndex struct {
	all    []*Function
	byOID  map[uint32]*Function
	byName map[string][]*Function
}

var functionTable = sync.OnceValue(func() functionIndex {
	index := functionIndex{byOID: map[uint32]*Function{}, byName: map[string][]*Function{}}
	for row := range rows(functionRows) {
		letters := row[4]
		f := &Function{
			OID: number[uint32](row[0]), Kind: FunctionKind(letters[0]),
			Args: parseArgs(row[2]), Variadic: strings.Contains(row[2], "..."), Result: typeNamed(row[3]),
			ReturnsSet: strings.Contains(letters, "R"),
			OrderedSet: strings.ContainsAny(letters, "OH"), Hypothetical: strings.Contains(letters, "H"),
		}
		if len(row) > 5 {
			f.Out = parseArgs(row[5])
		}
		names := make([]string, len(f.Args))
		for i, arg := range f.Args {
			names[i] = TypeByOID(arg.Type).Name
		}
		f.Schema, f.Name = splitName(row[1])
		f.Sig = row[1] + "(" + strings.Join(names, ",") + ")"
		f.Volatility, f.Strict = plan.Volatility(letters[1]), strings.Contains(letters, "S")
		index.all, index.byOID[f.OID] = append(index.all, f), f
		index.byName[f.Name] = append(index.byName[f.Name], f)
	}
	return index
})

type operatorIndex struct {
	all    []*Operator
	byName map[string][]*Operator
}

var operatorTable = sync.OnceValue(func() operatorIndex {
	index := operatorIndex{byName: map[string][]*Operator{}}
	for row := range rows(operatorRows) {
		op := &Operator{
			OID: number[uint32](row[0]), Function: number[uint32](row[5]),
			Left: typeNamed(row[2]), Right: typeNamed(row[3]), Result: typeNamed(row[4]),
		}
		op.Func = FunctionByOID(op.Function).Func
		op.Name, op.Sig = row[1], row[1]+"("+strings.TrimPrefix(row[2]+",", "-,")+row[3]+")"
		index.all, index.byName[op.Name] = append(index.all, op), append(index.byName[op.Name], op)
	}
	return index
})

type castIndex struct {
	all     []*Cast
	byTypes map[[2]types.OID]*Cast
}

var castTable = sync.OnceValue(func() castIndex {
	index := castIndex{byTypes: map[[2]types.OID]*Cast{}}
	for row := range rows(castRows) {
		c := &Cast{
			OID: number[uint32](row[0]), Source: typeNamed(row[1]), Target: typeNamed(row[2]),
			Context: CastContext(row[3][0]), Method: row[3][1], Function: number[uint32](row[4]),
		}
		index.all, index.byTypes[[2]types.OID{c.Source, c.Target}] = append(index.all, c), c
	}
	return index
})

func rows(file string) iter.Seq[[]string] {
	return func(yield func([]string) bool) {
		for line := range strings.Lines(file) {
			if line[0] != '#' && !yield(strings.Split(strings.TrimRight(line, "\r\n"), "\t")) {
				return
			}
		}
	}
}

// number needs no error: the tables are fixed, and a test compares them with PostgreSQL.
func number[T ~uint32 | ~int32 | ~int16](field string) T {
	n, _ := strconv.ParseInt(field, 10, 64)
	return T(n)
}

func splitName(qualified string) (schema, name string) {
	if name, ok := strings.CutPrefix(qualified, InformationSchema+"."); ok {
		return InformationSchema, name
	}
	return CatalogSchema, qualified
}

func typeNamed(name string) types.OID {
	if t := typeTable().byName[name]; t != nil {
		return t.OID
	}
	return 0
}

func parseArgs(list string) []Arg {
	var args []Arg
	for field := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' }) {
		var arg Arg
		field, arg.Default, _ = strings.Cut(field, "=")
		if name, rest, ok := strings.Cut(field, ":"); ok {
			arg.Name, field = name, rest
		}
		arg.Type = typeNamed(strings.TrimPrefix(field, "..."))
		args = append(args, arg)
	}
	return args
}
