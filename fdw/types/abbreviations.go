package types

import (
	"strings"
	"sync"
	"time"
)

// abbreviationsByOffset lists the zone abbreviations of one fixed offset, in minutes east of UTC.
var abbreviationsByOffset = map[int]string{
	-600: "hst taht", //nolint:misspell // Tahiti Time
	-570: "mart",
	-540: "akst gamt",
	-480: "akdt pst",
	-420: "mst pdt",
	-360: "cst galt mdt",
	-300: "act cdt cot est pet",
	-240: "amt ast bot edt",
	-210: "nft nst",
	-180: "adt bra brt clst gft pmst pyst uyt wgt",
	-150: "ndt",
	-120: "brst fnt pmdt uyst wgst",
	-60:  "azot egt fnst",
	0:    "azost egst gmt uct ut utc wet z zulu",
	60:   "bst cet met mez wat wetdst",
	120:  "bdst cest cetdst eet ist mest mesz metdst sast",
	180:  "eat eest eetdst fet idt",
	210:  "irt",
	240:  "msd mut ret sct",
	270:  "aft",
	300:  "must mvt pkt tft tjt uzt",
	345:  "npt",
	360:  "almt bdt btt kgst pkst uzst xjt yekst",
	390:  "mmt",
	420:  "almst cxt ict wast",
	480:  "awst bnt bort cct hkt myt pht wadt",
	525:  "acwst",
	540:  "awsst jayt jst kst pwt ulast wdt",
	570:  "acst cast",
	600:  "aest chut ddut kdt ligt mpt pgt trut yapt",
	630:  "acdt acsst cadt lhst sadt",
	660:  "aedt aesst pont vut",
	720:  "fjt gilt mht nzst nzt tvt wakt wft",
	765:  "chast",
	780:  "fjst nzdt tot",
	825:  "chadt",
}

// abbreviatedZones holds the abbreviations whose offset changed with that of a zone.
var abbreviatedZones = map[string]string{
	"amst": "Asia/Yerevan", "anast": "Asia/Anadyr", "anat": "Asia/Anadyr", "arst": "America/Argentina/Buenos_Aires",
	"art": "America/Argentina/Buenos_Aires", "azst": "Asia/Baku", "azt": "Asia/Baku", "ckt": "Pacific/Rarotonga",
	"clt": "America/Santiago", "davt": "Antarctica/Davis", "easst": "Pacific/Easter", "east": "Pacific/Easter",
	"fkst": "Atlantic/Stanley", "fkt": "Atlantic/Stanley", "gest": "Asia/Tbilisi", "get": "Asia/Tbilisi",
	"gyt": "America/Guyana", "iot": "Indian/Chagos", "irkst": "Asia/Irkutsk", "irkt": "Asia/Irkutsk",
	"kgt": "Asia/Bishkek", "kost": "Pacific/Kosrae", "krast": "Asia/Krasnoyarsk", "krat": "Asia/Krasnoyarsk",
	"lhdt": "Australia/Lord_Howe", "lint": "Pacific/Kiritimati", "lkt": "Asia/Colombo", "magst": "Asia/Magadan",
	"magt": "Asia/Magadan", "mawt": "Antarctica/Mawson", "novst": "Asia/Novosibirsk", "novt": "Asia/Novosibirsk",
	"nut": "Pacific/Niue", "omsst": "Asia/Omsk", "omst": "Asia/Omsk", "petst": "Asia/Kamchatka",
	"pett": "Asia/Kamchatka", "pyt": "America/Asuncion", "sgt": "Asia/Singapore", "tkt": "Pacific/Fakaofo",
	"tmt": "Asia/Ashgabat", "ulat": "Asia/Ulaanbaatar", "vet": "America/Caracas", "vlast": "Asia/Vladivostok",
	"vlat": "Asia/Vladivostok", "volt": "Europe/Volgograd", "yakst": "Asia/Yakutsk", "yakt": "Asia/Yakutsk",
	"yekt": "Asia/Yekaterinburg",
}

var fixedAbbreviations = sync.OnceValue(func() map[string]*time.Location {
	// MSK is Moscow's standard time even in the years that had a summer time.
	zones := map[string]*time.Location{
		"msk": buildZone("MSK", "MSK", []int{3 * 3600, 4 * 3600, 3 * 3600}, []int64{1301180400, 1414274400}, ""),
	}
	for minutes, names := range abbreviationsByOffset {
		for name := range strings.FieldsSeq(names) {
			zones[name] = time.FixedZone(strings.ToUpper(name), minutes*60)
		}
	}
	return zones
})

// AbbreviatedZone gives the zone that an abbreviation such as "est" stands for, or nil.
func AbbreviatedZone(lowerCase string) *time.Location {
	if name, ok := abbreviatedZones[lowerCase]; ok {
		zone, _ := LoadZone(name)
		return zone
	}
	return fixedAbbreviations()[lowerCase]
}

// ResolveZone finds a zone as AT TIME ZONE does, where an abbreviation comes before a name.
func ResolveZone(name string) (*time.Location, error) {
	if zone := AbbreviatedZone(strings.ToLower(name)); zone != nil {
		return zone, nil
	}
	return LoadZone(name)
}
