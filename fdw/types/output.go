package types

import (
	"encoding/hex"
	"fmt"
	"strconv"
)

// FormatText is the text form of v, which is not NULL.
func FormatText(env *Env, t Type, v Value) string {
	if s, ok := v.(string); ok {
		return s
	}
	var buffer [64]byte
	return string(AppendText(buffer[:0], env, t, v))
}

// AppendText appends the text form of v, which is not NULL.
func AppendText(dst []byte, env *Env, t Type, v Value) []byte {
	switch v := v.(type) {
	case string:
		return append(dst, v...)
	case bool:
		return appendBool(dst, v, 't', 'f')
	case int64:
		switch {
		case !isObjectName(t.OID):
		case v == 0:
			return append(dst, '-')
		case env.Names != nil:
			return append(dst, env.Names.ObjectName(t.OID, uint32(v))...)
		}
		return strconv.AppendInt(dst, v, 10)
	case float64:
		return appendFloat(dst, v, floatBits(t.OID), env.ExtraFloatDigits)
	case Decimal:
		return appendDecimal(dst, v)
	case []byte:
		return appendBytea(dst, v, env.ByteaEscape)
	case [16]byte:
		return appendUUID(dst, v[:])
	case Days:
		return dateStyleOf(env).appendDate(dst, v)
	case Clock:
		return appendClock(dst, v)
	case ZonedClock:
		local, east := v.Parts()
		return appendOffset(appendClock(dst, local), east)
	case Micros:
		return dateStyleOf(env).appendTimestamp(dst, v, env.ZoneOf(t.OID))
	case Span:
		return appendInterval(dst, v, env.IntervalStyle)
	case []Value:
		if t.OID == Record {
			return appendRecordText(dst, env, t, v)
		}
		return appendArrayText(dst, env, t, v)
	default:
		panic(notAValue(t, v))
	}
}

// notAValue describes a broken invariant: every value has one of the Go types that Value lists.
func notAValue(t Type, v Value) string {
	return fmt.Sprintf("types: a Go %T is not a value of type %s", v, t)
}

func isObjectName(oid OID) bool {
	switch oid {
	case RegProc, RegProcedure, RegClass, RegType, RegNamespace, RegRole:
		return true
	default:
		return false
	}
}

func appendBool(dst []byte, b bool, yes, no byte) []byte {
	if b {
		return append(dst, yes)
	}
	return append(dst, no)
}

// appendPadded prints n with at least width digits.
func appendPadded(dst []byte, n uint64, width int) []byte {
	for ; width > 1 && n < powersOfTen[width-1]; width-- {
		dst = append(dst, '0')
	}
	return strconv.AppendUint(dst, n, 10)
}

func appendBytea(dst, data []byte, escape bool) []byte {
	if !escape {
		return hex.AppendEncode(append(dst, `\x`...), data)
	}
	for _, c := range data {
		switch {
		case c == '\\':
			dst = append(dst, c, c)
		case c < ' ' || c > '~':
			dst = append(dst, '\\', '0'+c>>6, '0'+c>>3&7, '0'+c&7)
		default:
			dst = append(dst, c)
		}
	}
	return dst
}

func appendUUID(dst, id []byte) []byte {
	dst = hex.AppendEncode(dst, id[:4])
	for i := 4; i <= 10; i += 2 {
		dst = hex.AppendEncode(append(dst, '-'), id[i:i+2])
	}
	return hex.AppendEncode(dst, id[12:])
}
