package system

import (
	_ "embed" // the names of the zones, which package time cannot list
	"strings"
	"time"

	"github.com/pgweave/pgweave/fdw/types"
)

//go:embed zones.txt
var zoneNames string

func zoneRows(_ *Scope, add emit) {
	now := time.Now()
	for name := range strings.FieldsSeq(zoneNames) {
		if zone, err := time.LoadLocation(name); err == nil {
			abbreviation, east := now.In(zone).Zone()
			add(Row{"name": name, "abbrev": abbreviation, "utc_offset": types.Span{Micros: int64(east) * 1e6}, "is_dst": now.In(zone).IsDST()})
		}
	}
}
