package wire

import "github.com/pgweave/pgweave/fdw/types"

// DecodeValue reads a value that a client sent. Nil data is NULL.
func DecodeValue(env *types.Env, t types.Type, binary bool, data []byte) (types.Value, error) {
	if data == nil {
		return nil, nil
	}
	if binary {
		return types.ParseBinary(env, t, data)
	}
	text := string(data)
	if err := types.CheckText(text); err != nil {
		return nil, err
	}
	return types.ParseText(env, t, text)
}
