// Package pgdef holds the interface of PostgreSQL 17: the names, OIDs and
// signatures of its types, functions, operators and casts. Knowing all of them,
// implemented or not, is what makes overloads resolve as they do there.
//
// The tables are read on first use. Callers must not change what they get.
package pgdef

import (
	"strings"

	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// The schemas that hold built-in objects.
const (
	CatalogSchema     = "pg_catalog"
	InformationSchema = "information_schema"
)

// The pseudo-types that stand for other types in signatures.
const (
	Any                     types.OID = 2276
	AnyArray                types.OID = 2277
	AnyElement              types.OID = 2283
	AnyNonArray             types.OID = 2776
	AnyEnum                 types.OID = 3500
	AnyRange                types.OID = 3831
	AnyMultirange           types.OID = 4537
	AnyCompatible           types.OID = 5077
	AnyCompatibleArray      types.OID = 5078
	AnyCompatibleNonArray   types.OID = 5079
	AnyCompatibleRange      types.OID = 5080
	AnyCompatibleMultirange types.OID = 4538
)

// Type is a built-in type. Letters are as in pg_type. Of the system tables' row
// types, only those that a function takes are listed.
type Type struct {
	OID          types.OID
	Schema, Name string
	SQLName      string // as format_type prints it
	Length       int16

	Kind, Category, Delimiter, Align, Storage byte
	Preferred, ByValue                        bool

	Elem, Array types.OID
	Base        types.OID // of a domain
	Mod         int32     // of a domain
	Collation   uint32

	Input, Output, Receive, Send, ModInput, ModOutput uint32 // functions, or 0
}

// FunctionKind is pg_proc.prokind.
type FunctionKind byte

// The kinds of function.
const (
	PlainFunction     FunctionKind = 'f'
	AggregateFunction FunctionKind = 'a'
	WindowFunction    FunctionKind = 'w'
)

// Function is a function that SQL can call, or a type's input or output function.
type Function struct {
	plan.Func
	OID        uint32
	Schema     string
	Kind       FunctionKind
	Args       []Arg
	Variadic   bool // the last argument is an array, or "any"
	Result     types.OID
	Out        []Arg // the OUT columns
	ReturnsSet bool
	// OrderedSet aggregates take WITHIN GROUP. Hypothetical ones, such as rank, are among them.
	OrderedSet, Hypothetical bool
}

// Arg is an argument or an OUT column.
type Arg struct {
	Name    string
	Type    types.OID
	Default string // a value's text form, NullDefault, or empty for none
}

// NullDefault is the Default of an argument whose default is NULL.
const NullDefault = "NULL"

// Operator is a binary operator, or a prefix operator if Left is 0.
type Operator struct {
	plan.Func
	OID                 uint32
	Left, Right, Result types.OID
	Function            uint32
}

// CastContext is pg_cast.castcontext: where a cast is applied without being asked for.
type CastContext byte

// The cast contexts.
const (
	Implicit   CastContext = 'i'
	Assignment CastContext = 'a'
	Explicit   CastContext = 'e'
)

// Cast is a conversion between two types, or to a modifier of one.
type Cast struct {
	OID            uint32
	Source, Target types.OID
	Context        CastContext
	Method         byte // pg_cast.castmethod
	Function       uint32
}

// Types lists the types, by OID.
func Types() []*Type { return typeTable().all }

// TypeByOID finds a type, or returns nil.
func TypeByOID(oid types.OID) *Type { return typeTable().byOID[oid] }

// TypeByName finds a type by its schema and its name in pg_type, or returns nil.
func TypeByName(schema, name string) *Type {
	if t := typeTable().byName[name]; t != nil && t.Schema == schema {
		return t
	}
	return nil
}

// Functions lists the functions, by name.
func Functions() []*Function { return functionTable().all }

// FunctionByOID finds a function, or returns nil.
func FunctionByOID(oid uint32) *Function { return functionTable().byOID[oid] }

// FunctionsNamed lists the overloads of a name.
func FunctionsNamed(schema, name string) []*Function {
	if found := functionTable().byName[name]; len(found) > 0 && found[0].Schema == schema {
		return found
	}
	return nil
}

// Operators lists the operators, by name.
func Operators() []*Operator { return operatorTable().all }

// OperatorsNamed lists the overloads of an operator.
func OperatorsNamed(name string) []*Operator { return operatorTable().byName[name] }

// Casts lists the casts, by OID.
func Casts() []*Cast { return castTable().all }

// CastBetween finds a cast, or returns nil. Casts of arrays and through text are not listed.
func CastBetween(source, target types.OID) *Cast {
	return castTable().byTypes[[2]types.OID{source, target}]
}

// FuncBySig finds a function or an operator by plan.Func.Sig, or returns nil.
func FuncBySig(sig string) *plan.Func {
	name, _, _ := strings.Cut(strings.TrimPrefix(sig, InformationSchema+"."), "(")
	for _, f := range functionTable().byName[name] {
		if f.Sig == sig {
			return &f.Func
		}
	}
	for _, op := range OperatorsNamed(name) {
		if op.Sig == sig {
			return &op.Func
		}
	}
	return nil
}
