package sqlfront

import (
	"github.com/jackc/pgerrcode"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/pgweave/pgweave/fdw/types"
)

// maxDepth bounds the depth of a parse tree. The parser's library walks the tree
// on the C stack, where an overflow kills the process.
const maxDepth = 1000

func tooComplex(format string, args ...any) *types.Error {
	return types.Errorf(pgerrcode.StatementTooComplex, "statement is too complex").WithDetail(format, args...)
}

// nest is the text between a pair of brackets, or between CASE and END. It is a
// list of terms, which are siblings in the tree.
type nest struct {
	isCase    bool
	chained   int // joins and set operations, which nest across terms
	deepest   int // of the finished terms
	operators int // in this term; any keyword counts as one
	inner     int // the deepest nest in this term
	betweens  int // whose AND is still to come
}

func (n *nest) depth() int { return n.chained + max(n.deepest, n.operators+n.inner) }

func (n *nest) endTerm() {
	*n = nest{isCase: n.isCase, chained: n.chained, deepest: max(n.deepest, n.operators+n.inner)}
}

type nests []nest

func (s *nests) top() *nest { return &(*s)[len(*s)-1] }

func (s *nests) close() {
	if len(*s) > 1 {
		depth := s.top().depth() + 1
		*s = (*s)[:len(*s)-1]
		s.top().inner = max(s.top().inner, depth)
	}
}

// checkDepth refuses sql unless its tokens prove that its tree is shallow.
func checkDepth(sql string) error {
	if len(sql) <= maxDepth {
		return nil
	}
	scanned, err := pg.Scan(sql)
	if err != nil {
		return syntaxError(err)
	}
	stack, previous := nests{{}}, pg.Token_NUL
	for _, token := range scanned.Tokens {
		kind := token.Token
		if kind == pg.Token_SQL_COMMENT || kind == pg.Token_C_COMMENT {
			continue
		}
		if token.KeywordKind != pg.KeywordKind_NO_KEYWORD && (previous == pg.Token_ASCII_46 || previous == pg.Token_AS) {
			kind = pg.Token_IDENT // t.and is a column
		}
		previous = kind
		stack.read(kind)
		if len(stack)+stack.top().depth() > maxDepth {
			return tooComplex("Brackets, operators, joins and set operations may nest %d deep.", maxDepth)
		}
	}
	return nil
}

func (s *nests) read(token pg.Token) {
	top := s.top()
	switch token {
	case pg.Token_IDENT, pg.Token_UIDENT, pg.Token_ICONST, pg.Token_FCONST, pg.Token_SCONST, pg.Token_USCONST,
		pg.Token_PARAM, pg.Token_ASCII_46:
	case pg.Token_ASCII_40, pg.Token_ASCII_91, pg.Token_CASE: // ( [
		*s = append(*s, nest{isCase: token == pg.Token_CASE})
	case pg.Token_ASCII_41, pg.Token_ASCII_93: // ) ]
		for s.top().isCase {
			s.close()
		}
		s.close()
	case pg.Token_END_P:
		if top.isCase {
			s.close()
		}
	case pg.Token_BETWEEN:
		top.betweens++
		top.operators++
	case pg.Token_AND:
		if top.betweens > 0 {
			top.betweens--
		} else {
			top.endTerm()
		}
	case pg.Token_ASCII_44, pg.Token_OR, pg.Token_WHEN: // ,
		top.endTerm()
	case pg.Token_JOIN, pg.Token_UNION, pg.Token_INTERSECT, pg.Token_EXCEPT:
		top.endTerm()
		top.chained++
	case pg.Token_ASCII_59: // ;
		*top = nest{}
	default:
		top.operators++
	}
}
