package text

import (
	"github.com/google/uuid"

	"github.com/pgweave/pgweave/fdw/kernel"
	"github.com/pgweave/pgweave/fdw/types"
)

func defineUUIDs(t kernel.Table) {
	t.Define("gen_random_uuid", kernel.Strict(func(*kernel.Site, []types.Value) (types.Value, error) {
		id, err := uuid.NewRandom()
		return [16]byte(id), err
	}), "")
	t.Define("uuid_extract_version", kernel.Total1(uuidVersion), "uuid")
	t.Define("uuid_extract_timestamp", kernel.Total1(func(id [16]byte) types.Value {
		if uuidVersion(id) != int64(1) {
			return nil
		}
		const gregorianToUnixMicros = 12219292800e6
		return types.Micros(uuid.UUID(id).Time()/10 - gregorianToUnixMicros)
	}), "uuid")
}

func uuidVersion(id [16]byte) types.Value {
	if uuid.UUID(id).Variant() != uuid.RFC4122 {
		return nil
	}
	return int64(uuid.UUID(id).Version())
}
