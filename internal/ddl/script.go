package ddl

import (
	"context"
	"crypto/pbkdf2"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/jackc/pgerrcode"
	pg_query "github.com/pganalyze/pg_query_go/v6"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/pgdef"
	"github.com/pgweave/pgweave/fdw/plan"
	"github.com/pgweave/pgweave/fdw/types"
	"github.com/pgweave/pgweave/internal/catalog"
	"github.com/pgweave/pgweave/internal/catalog/model"
	"github.com/pgweave/pgweave/sqlfront"
)

// script is the file of --init. The store remembers which objects each statement
// touched. A statement runs again only if one of them is gone, or was touched by an
// earlier statement that is new; and then CREATE replaces what it finds.
type script struct {
	store *catalog.Store
	path  string
	text  string
	steps []step
}

type step struct {
	sqlfront.Statement
	session scriptSession
	key     string
	line    int
}

func readScript(store *catalog.Store, path string) (*script, error) {
	if path == "" {
		return nil, nil
	}
	data, err := os.ReadFile(path)
	if err == nil {
		data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	}
	if err != nil {
		return nil, fmt.Errorf("--init: %w", err)
	}
	if !utf8.Valid(data) || slices.Contains(data, 0) {
		return nil, fmt.Errorf("--init %s: the file is not UTF-8 text", path)
	}
	s := &script{store: store, path: path, text: strings.ReplaceAll(string(data), "\r\n", "\n")}
	if s.text, err = withPasswords(s.text); err != nil {
		return nil, fmt.Errorf("--init %s: %w", path, err)
	}
	statements, err := sqlfront.Parse(s.text)
	if err != nil {
		return nil, s.failure(1, err)
	}
	return s, s.plan(statements)
}

var passwordVariable = regexp.MustCompile(`^:'(\w+)'`)

// withPasswords puts the environment variable NAME in the place of each PASSWORD :'NAME'.
func withPasswords(text string) (string, error) {
	scanned, _ := pg_query.Scan(text)
	tokens := slices.DeleteFunc(scanned.GetTokens(), isPadding)
	for i := len(tokens) - 1; i > 0; i-- {
		before, rest := text[:tokens[i].Start], text[tokens[i].Start:]
		if tokens[i-1].Token != pg_query.Token_PASSWORD {
			continue
		}
		if found := passwordVariable.FindStringSubmatch(rest); found != nil {
			password := strings.TrimRight(os.Getenv(found[1]), "\r\n")
			if password == "" {
				return "", fmt.Errorf("the environment variable %s holds no password", found[1])
			}
			text = before + " " + pgdef.QuoteLiteral(password) + rest[len(found[0]):]
		}
	}
	return text, nil
}

// passwordRounds makes a password as hard to guess from its statement's digest as from its verifier.
const passwordRounds = 4096

func digest(statement sqlfront.Statement, identity string) string {
	if mayHoldPassword(statement.Node) {
		slow, _ := pbkdf2.Key(sha256.New, identity, []byte("pgweave --init record"), passwordRounds, sha256.Size)
		identity = string(slow)
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(identity)))
}

var transactionBounds = []pg_query.TransactionStmtKind{
	pg_query.TransactionStmtKind_TRANS_STMT_BEGIN, pg_query.TransactionStmtKind_TRANS_STMT_START, pg_query.TransactionStmtKind_TRANS_STMT_COMMIT,
}

func (s *script) plan(statements []sqlfront.Statement) error {
	session, offset := scriptSession(defaultSearchPath), 0
	line, counted := 1, 0
	repeats := map[string]int{}
	for _, statement := range statements {
		offset += strings.Index(s.text[offset:], statement.Text)
		start := firstToken(statement.Text)
		line, counted = line+strings.Count(s.text[counted:offset+start], "\n"), offset+start
		offset += len(statement.Text)
		if set := statement.Node.GetVariableSetStmt(); set.GetName() == "search_path" {
			session = searchPathOf(set)
			continue
		}
		// A file that fails stops the start, so no client sees half of its transaction.
		if slices.Contains(transactionBounds, statement.Node.GetTransactionStmt().GetKind()) {
			continue
		}
		if _, ok := Tag(statement.Node); !ok {
			return s.failure(line, types.Unsupported("a statement other than DDL, CALL and SET search_path"))
		}
		identity := fmt.Sprintln(session, strings.TrimSpace(statement.Text[start:]))
		repeats[identity]++
		key := digest(statement, fmt.Sprint(identity, repeats[identity]))
		s.steps = append(s.steps, step{statement, session, key, line})
	}
	return nil
}

// firstToken skips the space and the comments before a statement.
func firstToken(text string) int {
	scanned, _ := pg_query.Scan(text)
	for _, token := range scanned.GetTokens() {
		if !isPadding(token) {
			return int(token.Start)
		}
	}
	return 0
}

// failure names the line of an error: its own if it has a position, or else its statement's.
func (s *script) failure(line int, err error) error {
	place := fmt.Sprint("line ", line)
	if failure, ok := errors.AsType[*types.Error](err); ok {
		if text := []rune(s.text); failure.Position > 0 {
			lines := strings.Split(string(text[:min(int(failure.Position)-1, len(text))]), "\n")
			place = fmt.Sprintf("line %d, column %d", len(lines), 1+utf8.RuneCountInString(lines[len(lines)-1]))
		}
		if failure.Code == pgerrcode.SyntaxError && strings.Contains(failure.Message, "near") {
			// The text that it quotes may be a password.
			message, _, _ := strings.Cut(failure.Message, " at or near")
			if err = errors.New(message); strings.Contains(failure.Message, "\u00a0") {
				err = errors.New(message + ": replace the no-break space there with a plain one")
			}
		}
	}
	return fmt.Errorf("--init %s, %s: %s", s.path, place, catalog.InFull(err))
}

// start runs the script, and again in the background for as long as it waits for a source.
func (s *script) start(ctx context.Context) error {
	first, late := make(chan error), make(chan struct{})
	defer close(late)
	s.store.Go(func(ctx context.Context) {
		for reported := false; ; reported = true {
			var waiting, err error
			if away := s.store.Exclusively(ctx, func() { waiting, err = s.run(ctx) }); away != nil {
				waiting = away
			}
			if waiting != nil && !reported && ctx.Err() == nil {
				s.store.Log.Warn("a source is not ready, so its statements will be tried again", "error", waiting)
			}
			select {
			case first <- err:
			case <-late:
				if err != nil && ctx.Err() == nil {
					s.store.Log.Error(err.Error())
				}
			}
			if waiting == nil || err != nil || !catalog.Sleep(ctx, catalog.RetryInterval) {
				return
			}
		}
	})
	select {
	case err := <-first:
		return err
	case <-time.After(startPatience):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

const defaultSearchPath = `"$user", public`

// scriptSession is the session of --init, which is just a search path.
type scriptSession string

func searchPathOf(set *pg_query.VariableSetStmt) scriptSession {
	if len(set.Args) == 0 {
		return defaultSearchPath
	}
	var names []string
	for _, arg := range set.Args {
		names = append(names, pgdef.QuoteIdent(arg.GetAConst().GetSval().GetSval()))
	}
	return scriptSession(strings.Join(names, ", "))
}

func (scriptSession) Roles() (_, _ uint32)            { return model.AdministratorOID, model.AdministratorOID }
func (scriptSession) Database() string                { return model.Administrator }
func (s scriptSession) SearchPath() string            { return string(s) }
func (scriptSession) TempTables() []*plan.Table       { return nil }
func (scriptSession) TempSource() fdw.Source          { return nil }
func (scriptSession) SystemRows(string) []catalog.Row { return nil }
