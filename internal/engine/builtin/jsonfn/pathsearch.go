package jsonfn

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/kernel"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/fdw/types/jsonb"
	"github.com/pgweave/pgweave/fdw/types/jsonpath"
)

// search is one path applied to one document.
type search struct {
	site            *kernel.Site
	like            kernel.Func
	path            jsonpath.Path
	root, variables jsonb.Value

	current   jsonb.Value // what @ stands for
	last      int         // of the innermost array being subscripted
	silent    bool        // a mismatch is not raised
	forgiving bool        // a missing key or element gives nothing, rather than an error
}

// mismatch is an error that depends on the document. Predicates and silent calls swallow it.
type mismatch struct{ cause *types.Error }

func (m mismatch) Error() string { return m.cause.Message }

func mismatchf(code, format string, args ...any) error {
	return mismatch{types.Errorf(code, format, args...)}
}

func asMismatch(err error) (*types.Error, bool) {
	m, ok := errors.AsType[mismatch](err)
	return m.cause, ok
}

func (s *search) missing(code, format string, args ...any) error {
	if s.forgiving {
		return nil
	}
	return mismatchf(code, format, args...)
}

// results collects items. A nil one ends the search at the first, with errFound.
type results = *[]jsonb.Value

var errFound = errors.New("found an item")

func (s *search) all(n *jsonpath.Node, item jsonb.Value) (items []jsonb.Value, err error) {
	err = s.apply(n, item, &items)
	return items, err
}

// any reports whether there is an item. In strict mode, an error after the first counts too.
func (s *search) any(n *jsonpath.Node, item jsonb.Value) (bool, error) {
	if s.path.Strict {
		items, err := s.all(n, item)
		return len(items) > 0, err
	}
	if err := s.apply(n, item, nil); !errors.Is(err, errFound) {
		return false, err
	}
	return true, nil
}

// operands is all, where lax mode takes an array for its elements.
func (s *search) operands(n *jsonpath.Node, item jsonb.Value) ([]jsonb.Value, error) {
	items, err := s.all(n, item)
	var flat []jsonb.Value
	for _, item := range items {
		flat = append(flat, s.unwrapped(item)...)
	}
	return flat, err
}

func (s *search) unwrapped(item jsonb.Value) []jsonb.Value {
	if item.Kind == jsonb.Array && !s.path.Strict {
		return item.Elems
	}
	return []jsonb.Value{item}
}

func (s *search) each(n *jsonpath.Node, items []jsonb.Value, out results) error {
	for _, item := range items {
		if err := s.apply(n, item, out); err != nil {
			return err
		}
	}
	return s.site.Cancelled()
}

// apply runs a chain of steps on an item.
func (s *search) apply(n *jsonpath.Node, item jsonb.Value, out results) error {
	switch {
	case n == nil && out == nil:
		return errFound
	case n == nil && len(*out) == kernel.MaxElements:
		return kernel.ErrTooManyElements
	case n == nil:
		*out = append(*out, item)
		return nil
	case n.IsPredicate():
		verdict, err := s.holds(n, item)
		if err != nil {
			return err
		}
		return s.apply(n.Next, verdict.item(), out)
	case n.Op == jsonpath.Key || n.Op == jsonpath.AnyKey || n.Op == jsonpath.Filter || n.Op == jsonpath.Method && n.Text != "type" && n.Text != "size":
		for _, item := range s.unwrapped(item) {
			if err := s.step(n, item, out); err != nil {
				return err
			}
		}
		return nil
	}
	return s.step(n, item, out)
}

func (s *search) step(n *jsonpath.Node, item jsonb.Value, out results) (err error) {
	found := true
	switch n.Op {
	case jsonpath.Literal:
		item = n.Value
	case jsonpath.Root:
		item = s.root
	case jsonpath.Current:
		item = s.current
	case jsonpath.Last:
		item = jsonb.NewNumber(strconv.Itoa(s.last))
	case jsonpath.Variable:
		if item, found = s.variables.Get(n.Text); !found {
			err = types.Errorf(pgerrcode.UndefinedObject, `could not find jsonpath variable "%s"`, n.Text)
		}
	case jsonpath.Key:
		if item, found = item.Get(n.Text); !found {
			err = s.missing(pgerrcode.SQLJSONMemberNotFound, `JSON object does not contain key "%s"`, n.Text)
		}
	case jsonpath.AnyKey:
		if item.Kind != jsonb.Object {
			return s.missing(pgerrcode.SQLJSONObjectNotFound, "jsonpath wildcard member accessor can only be applied to an object")
		}
		return s.each(n.Next, children(item), out)
	case jsonpath.AnyElement, jsonpath.Elements:
		return s.elements(n, item, out)
	case jsonpath.Descendants:
		defer func(was bool) { s.forgiving = was }(s.forgiving)
		s.forgiving = true
		return s.descend(n, item, 0, out)
	case jsonpath.Filter:
		found, err = s.passes(n.Args[0], item)
	case jsonpath.Method:
		if n.Text == "size" && item.Kind != jsonb.Array && s.path.Strict {
			return s.missing(pgerrcode.SQLJSONArrayNotFound, "jsonpath item method .size() can only be applied to an array")
		}
		item, err = s.method(n.Text, item)
	case jsonpath.Sign:
		return s.signed(n, item, out)
	default:
		item, err = s.arithmetic(n, item)
	}
	if err != nil || !found {
		return err
	}
	return s.apply(n.Next, item, out)
}

func children(item jsonb.Value) []jsonb.Value {
	values := item.Elems
	for _, member := range item.Members {
		values = append(values, member.Value)
	}
	return values
}

func (s *search) descend(n *jsonpath.Node, item jsonb.Value, level int, out results) error {
	leavesOnly := n.Levels == [2]int{jsonpath.LastLevel, jsonpath.LastLevel}
	if level >= n.Levels[0] || leavesOnly && level > 0 && item.IsScalar() {
		// Where errors are not raised, PostgreSQL forgets one about the container that it starts from.
		err := s.apply(n.Next, item, out)
		if _, isMismatch := asMismatch(err); err != nil && (!isMismatch || !s.silent || level > 0 || item.IsScalar()) {
			return err
		}
	}
	if level == n.Levels[1] {
		return nil
	}
	for _, child := range children(item) {
		if err := s.descend(n, child, level+1, out); err != nil {
			return err
		}
	}
	return s.site.Cancelled()
}

func (s *search) elements(n *jsonpath.Node, item jsonb.Value, out results) error {
	if item.Kind != jsonb.Array && s.path.Strict {
		return s.missing(pgerrcode.SQLJSONArrayNotFound, "jsonpath array accessor can only be applied to an array")
	}
	elems := item.Elems
	if item.Kind != jsonb.Array {
		elems = []jsonb.Value{item}
	}
	if n.Op == jsonpath.AnyElement {
		return s.each(n.Next, elems, out)
	}
	defer func(was int) { s.last = was }(s.last)
	s.last = len(elems) - 1
	for i := 0; i < len(n.Args); i += 2 {
		from, err := s.subscript(n.Args[i], item)
		to := from
		if err == nil && n.Args[i+1] != nil {
			to, err = s.subscript(n.Args[i+1], item)
		}
		if err == nil && (from < 0 || from > to || to >= len(elems)) {
			err = s.missing(pgerrcode.InvalidSQLJSONSubscript, "jsonpath array subscript is out of bounds")
		}
		if from, to = max(from, 0), min(to, len(elems)-1); err == nil && from <= to {
			err = s.each(n.Next, elems[from:to+1], out)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *search) subscript(n *jsonpath.Node, item jsonb.Value) (int, error) {
	items, err := s.all(n, item)
	if err != nil {
		return 0, err
	}
	if len(items) == 1 && items[0].Kind == jsonb.Number {
		whole, _, _ := strings.Cut(items[0].Text, ".")
		if index, err := strconv.Atoi(whole); err == nil && index >= math.MinInt32 && index <= math.MaxInt32 {
			return index, nil
		}
	}
	return 0, mismatchf(pgerrcode.InvalidSQLJSONSubscript, "jsonpath array subscript is not a single integer")
}
