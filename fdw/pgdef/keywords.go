package pgdef

import (
	"maps"
	"slices"
	"strings"
	"sync"
)

// Keyword is a word of the grammar.
type Keyword struct {
	Word      string
	Category  byte // as pg_get_keywords gives it; 'U' is unreserved
	BareLabel bool // it can name a column without AS
}

// Keywords lists the keywords, in alphabetical order.
func Keywords() []Keyword {
	return slices.SortedFunc(maps.Values(keywords()), func(a, b Keyword) int { return strings.Compare(a.Word, b.Word) })
}

// QuoteIdent quotes a name only if it needs it, as quote_ident does.
func QuoteIdent(name string) string {
	keyword, isKeyword := keywords()[name]
	plain := name != "" && (name[0] < '0' || name[0] > '9') && strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789_") == ""
	if plain && (!isKeyword || keyword.Category == 'U') {
		return name
	}
	return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
}

var keywords = sync.OnceValue(func() map[string]Keyword {
	all := map[string]Keyword{}
	for _, group := range keywordGroups {
		for word := range strings.FieldsSeq(group.words) {
			all[word] = Keyword{word, group.category, group.bareLabel}
		}
	}
	return all
})

var keywordGroups = []struct {
	category  byte
	bareLabel bool
	words     string
}{
	{'C', true, `between bigint bit boolean coalesce dec decimal exists extract float greatest grouping inout int integer
		interval json json_array json_arrayagg json_exists json_object json_objectagg json_query json_scalar
		json_serialize json_table json_value least merge_action national nchar none normalize nullif numeric out
		overlay position real row setof smallint substring time timestamp treat trim values varchar
		xmlattributes xmlconcat xmlelement xmlexists xmlforest xmlnamespaces xmlparse xmlpi xmlroot xmlserialize
		xmltable`},
	{'C', false, `char character precision`},
	{'R', true, `all analyse analyze and any asc asymmetric both case cast check collate column constraint
		current_catalog current_date current_role current_time current_timestamp current_user default deferrable
		desc distinct do else end false foreign in initially lateral leading localtime localtimestamp not null
		only or placing primary references select session_user some symmetric system_user table then trailing
		true unique user using variadic when`},
	{'R', false, `array as create except fetch for from grant group having intersect into limit offset on order returning
		to union where window with`},
	{'T', true, `authorization binary collation concurrently cross current_schema freeze full ilike inner is join left
		like natural outer right similar tablesample verbose`},
	{'T', false, `isnull notnull overlaps`},
	{'U', true, `abort absent absolute access action add admin after aggregate also alter always asensitive assertion
		assignment at atomic attach attribute backward before begin breadth by cache call called cascade
		cascaded catalog chain characteristics checkpoint class close cluster columns comment comments commit
		committed compression conditional configuration conflict connection constraints content continue
		conversion copy cost csv cube current cursor cycle data database deallocate declare defaults deferred
		definer delete delimiter delimiters depends depth detach dictionary disable discard document domain
		double drop each empty enable encoding encrypted enum error escape event exclude excluding exclusive
		execute explain expression extension external family finalize first following force format forward
		function functions generated global granted groups handler header hold identity if immediate immutable
		implicit import include including increment indent index indexes inherit inherits inline input
		insensitive insert instead invoker isolation keep key keys label language large last leakproof level
		listen load local location lock locked logged mapping match matched materialized maxvalue merge method
		minvalue mode move name names nested new next nfc nfd nfkc nfkd no normalized nothing notify nowait
		nulls object of off oids old omit operator option options ordinality others overriding owned owner
		parallel parameter parser partial partition passing password path plan plans policy preceding prepare
		prepared preserve prior privileges procedural procedure procedures program publication quote quotes
		range read reassign recheck recursive ref referencing refresh reindex relative release rename repeatable
		replace replica reset restart restrict return returns revoke role rollback rollup routine routines rows
		rule savepoint scalar schema schemas scroll search security sequence sequences serializable server
		session set sets share show simple skip snapshot source sql stable standalone start statement statistics
		stdin stdout storage stored strict string strip subscription support sysid system tables tablespace
		target temp template temporary text ties transaction transform trigger truncate trusted type types
		uescape unbounded uncommitted unconditional unencrypted unknown unlisten unlogged until update vacuum
		valid validate validator value version view views volatile whitespace work wrapper write xml yes zone`},
	{'U', false, `day filter hour minute month over second varying within without year`},
}

// QuoteLiteral writes text as a string of SQL.
func QuoteLiteral(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
