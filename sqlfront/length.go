package sqlfront

import (
	"strings"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/types"
)

// maxTokens bounds the time and the memory of parsing, which takes hundreds of bytes for each token.
const maxTokens = 1_000_000

// checkLength counts tokens without the parser's scanner, which lists them all before it
// returns. Each sign counts as one, and so does each part of a decimal number.
func checkLength(sql string) error {
	if len(sql) <= maxTokens {
		return nil
	}
	for tokens := 0; ; tokens++ {
		if sql = strings.TrimLeft(sql, " \t\r\n\f\v"); sql == "" {
			return nil
		}
		if tokens == maxTokens {
			return types.Errorf(pgerrcode.ProgramLimitExceeded, "statement is too long").
				WithDetail("It may have %d words, values and signs.", maxTokens).WithHint("Send long lists as array parameters, and rows by COPY.")
		}
		sql = afterToken(sql)
	}
}

func afterToken(sql string) string {
	word := wordLength(sql, sql[0] != '$' && (sql[0] < '0' || sql[0] > '9'))
	switch {
	case word == 1 && (strings.HasPrefix(sql, "e'") || strings.HasPrefix(sql, "E'")):
		return afterQuoted(sql[1:], true)
	case word > 0:
		return sql[word:]
	case sql[0] == '\'' || sql[0] == '"':
		return afterQuoted(sql, false)
	case strings.HasPrefix(sql, "--"):
		return strings.TrimLeftFunc(sql, func(r rune) bool { return r != '\n' && r != '\r' })
	case strings.HasPrefix(sql, "/*"):
		return afterComment(sql)
	case sql[0] == '$':
		end := 1 + wordLength(sql[1:], false)
		if strings.HasPrefix(sql[end:], "$") && (sql[1] < '0' || sql[1] > '9') {
			_, rest, _ := strings.Cut(sql[end+1:], sql[:end+1])
			return rest
		}
		return sql[end:]
	}
	return sql[1:]
}

func wordLength(sql string, withDollars bool) int {
	for i := range len(sql) {
		c := sql[i]
		if letter := c|0x20 >= 'a' && c|0x20 <= 'z' || c >= 0x80; !letter && (c < '0' || c > '9') && c != '_' && (c != '$' || !withDollars) {
			return i
		}
	}
	return len(sql)
}

func afterQuoted(sql string, escapes bool) string {
	for i := 1; i < len(sql); i++ {
		switch {
		case sql[i] == '\\' && escapes, sql[i] == sql[0] && i+1 < len(sql) && sql[i+1] == sql[0]:
			i++
		case sql[i] == sql[0]:
			return sql[i+1:]
		}
	}
	return ""
}

func afterComment(sql string) string {
	for i, depth := 0, 0; i+1 < len(sql); i++ {
		switch sql[i : i+2] {
		case "/*":
			depth, i = depth+1, i+1
		case "*/":
			if depth, i = depth-1, i+1; depth == 0 {
				return sql[i+1:]
			}
		}
	}
	return ""
}
