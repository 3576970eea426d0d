package types

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // zones must load on machines that have no zone files

	"github.com/jackc/pgerrcode"
)

// MaxZoneOffset is the largest offset from UTC that a value may be written with, in seconds.
const MaxZoneOffset = 16*3600 - 1

// ZoneAt gives a zone's abbreviation and its offset, in seconds east of UTC, at an instant.
func ZoneAt(zone *time.Location, at Micros) (abbreviation string, east int) {
	if zone == time.UTC {
		return "UTC", 0
	}
	return time.UnixMicro(int64(at)).In(zone).Zone()
}

// ToLocal is In for any timestamp, with a check of the result's range.
func (m Micros) ToLocal(zone *time.Location) (Micros, error) {
	if !m.Finite() {
		return m, nil
	}
	return m.Add(int64(m.In(zone) - m))
}

// FromLocal is the instant at which a zone's clocks show m.
func (m Micros) FromLocal(zone *time.Location) (Micros, error) {
	if !m.Finite() {
		return m, nil
	}
	return m.Add(int64(-LocalOffset(zone, m)) * MicrosPerSecond)
}

// In is what a zone's clocks show at the finite instant m. Without a zone it is m.
func (m Micros) In(zone *time.Location) Micros {
	if zone == nil {
		return m
	}
	_, east := ZoneAt(zone, m)
	return m + Micros(east)*MicrosPerSecond
}

// LocalOffset is a zone's offset when its clocks show local. A time that they skip
// has the offset from before the change, and one that they repeat the offset after it.
func LocalOffset(zone *time.Location, local Micros) (east int) {
	if zone == time.UTC {
		return 0
	}
	dayBefore := time.UnixMicro(int64(local - MicrosPerDay)).In(zone)
	_, before := dayBefore.Zone()
	_, after := ZoneAt(zone, local+MicrosPerDay)
	if before == after {
		return before
	}
	if _, actual := ZoneAt(zone, local-Micros(after)*MicrosPerSecond); actual == after {
		return after
	}
	return before
}

// namedZones holds the zones of the database that were loaded, by lower-case name.
var namedZones sync.Map

// LoadZone finds a zone by its name, in any letter case, or builds one from a POSIX
// specification such as UTC+3. The zone's String is the name that SHOW prints.
func LoadZone(name string) (*time.Location, error) {
	lower := strings.ToLower(name)
	if zone, ok := namedZones.Load(lower); ok {
		return zone.(*time.Location), nil
	}
	if zoneName.MatchString(lower) && lower != "local" {
		if zone, err := time.LoadLocation(zoneWord.ReplaceAllStringFunc(lower, spellZoneWord)); err == nil {
			namedZones.Store(lower, zone)
			return zone, nil
		}
	}
	if zone := posixZone(strings.ToUpper(name)); zone != nil {
		return zone, nil
	}
	return nil, Errorf(pgerrcode.InvalidParameterValue, `time zone "%s" not recognized`, name)
}

var (
	zoneName = regexp.MustCompile(`^[a-z][-+\w]*(/[-+\w]+)*$`)
	zoneWord = regexp.MustCompile(`^w-su$|[a-z]+`)

	// The words in zone names that are not simply capitalised.
	irregularZoneWords = strings.Fields(`ACT au BajaNorte BajaSur CDT CET CHAT ComodRivadavia CST DeNoronha DumontDUrville
		EasterIsland EDT EET es EST GB GMT HST IN LHI McMurdo MDT MET MST NSW NZ of PDT PRC PST ROC ROK UCT US UTC W-SU WET`)
)

func spellZoneWord(word string) string {
	for _, irregular := range irregularZoneWords {
		if strings.EqualFold(word, irregular) {
			return irregular
		}
	}
	return strings.ToUpper(word[:1]) + word[1:]
}

const (
	posixOffset = `[-+]?\d{1,3}(?::[0-5]?\d){0,2}`
	posixRule   = `,(?:M\d{1,2}\.[1-5]\.[0-6]|J?\d{1,3})(?:/` + posixOffset + `)?`
)

var posixSpec = regexp.MustCompile(`^(<[^>]*>|[^-+,\d]*)(` + posixOffset + `)(?:(<[^>]+>|[^-+,:\d][^-+,\d]*)(` +
	posixOffset + `)?(` + posixRule + posixRule + `)?)?$`)

// posixZone gives nil if spec is no POSIX specification. Its offsets count west.
func posixZone(spec string) *time.Location {
	parts := posixSpec.FindStringSubmatch(spec)
	if parts == nil || len(spec) > 255 {
		return nil
	}
	standard, daylight := strings.Trim(parts[1], "<>"), strings.Trim(parts[3], "<>")
	negative, offset := cutSign(parts[2])
	west, unit := 0, 3600
	for part := range strings.SplitSeq(offset, ":") {
		n, _ := strconv.Atoi(part)
		west, unit = west+n*unit, unit/60
	}
	if west >= 7*secondsPerDay {
		return nil
	}
	if negative {
		west = -west
	}
	rules := ""
	if daylight != "" {
		rules = fmt.Sprintf("<%s>%s<%s>%s%s", standard, parts[2], daylight, parts[4], parts[5])
	}
	return buildZone(spec, standard, []int{-west}, nil, rules)
}

// buildZone makes a zone whose offset moves on to the next at each change, and then
// follows POSIX rules, if any. Go builds such a zone only from a file in the TZif format.
func buildZone(name, abbreviation string, offsets []int, changes []int64, rules string) *time.Location {
	header := "TZif2" + strings.Repeat("\x00", 15)
	file := appendWords([]byte(header), 0, 0, 0, 0, 0, 0)
	file = appendWords(append(file, header...), 0, 0, 0, uint32(len(changes)), uint32(len(offsets)), uint32(len(abbreviation)+1))
	for _, at := range changes {
		file = appendInt64(file, at)
	}
	for i := range changes {
		file = append(file, byte(i+1))
	}
	for _, east := range offsets {
		file = append(appendWords(file, uint32(east)), 0, 0)
	}
	zone, _ := time.LoadLocationFromTZData(name, fmt.Appendf(file, "%s\x00\n%s\n", abbreviation, rules))
	return zone
}

// OffsetZone is the zone that SET TIME ZONE makes of a number of hours or an interval,
// given in seconds east of UTC.
func OffsetZone(east int) (*time.Location, error) {
	offset := appendOffset(nil, east)
	return LoadZone(fmt.Sprintf("<%s>%s%s", offset, appendBool(nil, east < 0, '+', '-'), offset[1:]))
}
