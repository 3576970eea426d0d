package sqlfront

import (
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgerrcode"
	pg "github.com/pganalyze/pg_query_go/v6"
	"github.com/pganalyze/pg_query_go/v6/parser"

	"github.com/pgweave/pgweave/fdw/types"
)

// Statement is one statement of a query string.
type Statement struct {
	Node   *pg.Node
	Source string // the whole string, which the tree's locations refer to
	Text   string // this statement's part of it
}

// Parse splits sql into statements. Empty statements are left out.
func Parse(sql string) ([]Statement, error) {
	if !utf8.ValidString(sql) || strings.IndexByte(sql, 0) >= 0 {
		return nil, types.Errorf(pgerrcode.CharacterNotInRepertoire, `invalid byte sequence for encoding "UTF8"`)
	}
	if err := checkLength(sql); err != nil {
		return nil, err
	}
	if err := checkDepth(sql); err != nil {
		return nil, err
	}
	tree, err := pg.Parse(sql)
	if err != nil {
		return nil, syntaxError(err)
	}
	statements := make([]Statement, len(tree.Stmts))
	for i, raw := range tree.Stmts {
		text := sql[raw.StmtLocation:]
		if raw.StmtLen > 0 {
			text = text[:raw.StmtLen]
		}
		statements[i] = Statement{Node: raw.Stmt, Source: sql, Text: strings.TrimSpace(text)}
	}
	return statements, nil
}

// The parser's library drops the SQLSTATE. These are the messages that are not
// syntax errors, by their beginning, which never echoes the statement.
var grammarCodes = map[string]string{
	"frame start":              pgerrcode.WindowingError,
	"frame end":                pgerrcode.WindowingError,
	"precision for type float": pgerrcode.InvalidParameterValue,
	"invalid byte sequence":    pgerrcode.CharacterNotInRepertoire,
	"UNIQUE predicate is not":  pgerrcode.FeatureNotSupported,
	"MATCH PARTIAL not":        pgerrcode.FeatureNotSupported,
	"role name":                pgerrcode.ReservedName,
}

func syntaxError(err error) error {
	cause, ok := errors.AsType[*parser.Error](err)
	if !ok {
		return err
	}
	out := &types.Error{Code: pgerrcode.SyntaxError, Message: cause.Message, Position: int32(cause.Cursorpos)}
	for start, code := range grammarCodes {
		if strings.HasPrefix(cause.Message, start) {
			out.Code = code
		}
	}
	// Only the scanner's rule for E'...' has this code. U&'...' has the same message.
	if cause.Message == "invalid Unicode escape" && cause.Funcname == "core_yylex" {
		out.Code = pgerrcode.InvalidEscapeSequence
	}
	return out
}
