package sqlfront

import (
	"errors"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgerrcode"
	pg "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
)

// nowhere is the location of what has none.
const nowhere int32 = -1

// position converts a location in bytes to a position in characters.
func (b *binder) position(at int32) int32 {
	if at < 0 || int(at) > len(b.Source) || len(b.views) > 0 {
		return 0
	}
	return int32(utf8.RuneCountInString(b.Source[:at])) + 1
}

func (b *binder) errorAt(at int32, code, format string, args ...any) *types.Error {
	err := types.Errorf(code, format, args...)
	err.Position = b.position(at)
	return err
}

func (b *binder) unsupported(at int32, format string, args ...any) *types.Error {
	err := types.Unsupported(format, args...)
	err.Position = b.position(at)
	return err
}

// placed gives another package's error a position.
func (b *binder) placed(at int32, err error) error {
	cause, ok := errors.AsType[*types.Error](err)
	if !ok {
		return err
	}
	out := *cause
	out.Position = b.position(at)
	return &out
}

// locate finds where an expression begins. It walks the tree, so it is for errors only.
func (b *binder) locate(e plan.Expr) int32 { return start(b.syntax[e]) }

func start(node *pg.Node) int32 {
	least := nowhere
	eachLocation(node.ProtoReflect(), func(m protoreflect.Message, field protoreflect.FieldDescriptor) {
		if at := int32(m.Get(field).Int()); at >= 0 && (least < 0 || at < least) {
			least = at
		}
	})
	return least
}

func eachLocation(m protoreflect.Message, visit func(protoreflect.Message, protoreflect.FieldDescriptor)) {
	m.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		switch {
		case field.Name() == "location":
			visit(m, field)
		case field.Message() == nil:
		case field.IsList():
			for i := range value.List().Len() {
				eachLocation(value.List().Get(i).Message(), visit)
			}
		default:
			eachLocation(value.Message(), visit)
		}
		return true
	})
}

// same reports whether two expressions of one query compute the same. Two
// subqueries never share columns, so they are compared as they were written.
func (b *binder) same(x, y plan.Expr) bool {
	if isUntyped(x) || isUntyped(y) {
		return x == y
	}
	if plan.Equal(x, y) {
		return true
	}
	first, second := b.syntax[x], b.syntax[y]
	return first != nil && second != nil && x.Type().OID == y.Type().OID && plan.HasSubquery(x) && plan.HasSubquery(y) &&
		proto.Equal(withoutLocations(first), withoutLocations(second))
}

func withoutLocations(node *pg.Node) proto.Message {
	clone := proto.Clone(node)
	eachLocation(clone.ProtoReflect(), protoreflect.Message.Clear)
	return clone
}

// The tree does not tell whether a name was quoted, so the text has to.
var namePart = regexp.MustCompile(`^(?:"(?:[^"]|"")*"|[\w$[:^ascii:]]+)\s*\.\s*`)

// unquoted reports whether a part of the dotted name at a location has no quotes.
func (b *binder) unquoted(at int32, part int) bool {
	if at < 0 || int(at) > len(b.Source) {
		return false
	}
	rest := b.Source[at:]
	for range part {
		skipped := namePart.FindString(rest)
		if skipped == "" {
			return false
		}
		rest = rest[len(skipped):]
	}
	return rest != "" && !strings.ContainsAny(rest[:1], `"/-`) && !strings.HasPrefix(rest[1:], `&"`)
}

func identifiers(nodes []*pg.Node) []string {
	return collect(nodes, func(n *pg.Node) string { return n.GetString_().GetSval() })
}

// qualifiedName splits the name of a function, an operator, a type or a collation.
// Any database name is ours, since every name connects to the same catalog.
func (b *binder) qualifiedName(nodes []*pg.Node, at int32) (schema, name string, err error) {
	parts := identifiers(nodes)
	if len(parts) > 3 {
		return "", "", b.tooManyDots(parts, at)
	}
	if len(parts) > 1 {
		schema = parts[len(parts)-2]
		if !b.Catalog.HasSchema(schema) {
			return "", "", b.errorAt(at, pgerrcode.InvalidSchemaName, `schema "%s" does not exist`, schema)
		}
	}
	return schema, parts[len(parts)-1], nil
}

func (b *binder) tooManyDots(parts []string, at int32) error {
	return b.errorAt(at, pgerrcode.SyntaxError, "improper qualified name (too many dotted names): %s", dotted(parts...))
}

func dotted(parts ...string) string { return strings.TrimLeft(strings.Join(parts, "."), ".") }

// unsupportedSyntax refuses a kind of node by the name of its type: JsonTable is JSON TABLE.
func (b *binder) unsupportedSyntax(node *pg.Node) error {
	m := node.ProtoReflect()
	kind := string(m.WhichOneof(m.Descriptor().Oneofs().Get(0)).Name())
	if kind == "range_table_func" {
		kind = "xmltable"
	}
	kind = strings.NewReplacer("_stmt", "", "_func_expr", " query function", "_expr", " expression", "_", " ").Replace(kind)
	return b.unsupported(start(node), "%s", strings.ToUpper(kind))
}
