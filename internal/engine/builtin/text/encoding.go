package text

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgerrcode"

	"github.com/pgweave/pgweave/fdw/kernel"
	"github.com/pgweave/pgweave/fdw/types"
)

func defineEncodings(t kernel.Table) {
	t.Define("encode", kernel.Of2(encode), "bytea,text")
	t.Define("decode", kernel.Of2(decode), "text,text")
	t.Define("convert_from", kernel.Of2(convertFrom), "bytea,name")
	t.Define("convert_to", kernel.Of2(convertTo), "text,name")
}

func unrecognizedEncoding(name string) error {
	return invalidParameter(`unrecognized encoding: "%s"`, name)
}

func encode(b []byte, name string) (string, error) {
	var out strings.Builder
	switch strings.ToLower(name) {
	case "hex":
		return hex.EncodeToString(b), nil
	case "base64":
		const bytesPerLine = 57
		for ; len(b) >= bytesPerLine; b = b[bytesPerLine:] {
			out.WriteString(base64.StdEncoding.EncodeToString(b[:bytesPerLine]) + "\n")
		}
		return out.String() + base64.StdEncoding.EncodeToString(b), nil
	case "escape":
		for _, c := range b {
			switch {
			case c == 0 || c >= utf8.RuneSelf:
				fmt.Fprintf(&out, `\%03o`, c)
			case c == '\\':
				out.WriteString(`\\`)
			default:
				out.WriteByte(c)
			}
		}
		return out.String(), nil
	}
	return "", unrecognizedEncoding(name)
}

func decode(s, name string) ([]byte, error) {
	switch strings.ToLower(name) {
	case "hex":
		return types.DecodeHex(s)
	case "escape":
		return types.DecodeEscapes(s)
	case "base64":
		b, err := base64.StdEncoding.DecodeString(blankRemover.Replace(s))
		if err != nil {
			return nil, invalidParameter("invalid base64 sequence")
		}
		return b, nil
	}
	return nil, unrecognizedEncoding(name)
}

var blankRemover = strings.NewReplacer(" ", "", "\t", "")

// isLatin1 tells LATIN1 from UTF8, the two character sets that convert_from and convert_to know.
func isLatin1(name string) (bool, error) {
	switch strings.Map(keepAlphanumeric, strings.ToLower(name)) {
	case "utf8", "unicode", "sqlascii":
		return false, nil
	case "latin1", "iso88591":
		return true, nil
	}
	return false, types.Unsupported(`conversion to or from the encoding "%s"`, name)
}

func keepAlphanumeric(r rune) rune {
	if r < utf8.RuneSelf && IsAlphanumeric(r) {
		return r
	}
	return -1
}

// FromLatin1 reads each byte as one character.
func FromLatin1(b []byte) string {
	out := make([]byte, 0, len(b))
	for _, c := range b {
		out = utf8.AppendRune(out, rune(c))
	}
	return string(out)
}

func convertFrom(b []byte, name string) (string, error) {
	latin1, err := isLatin1(name)
	if err != nil {
		return "", err
	}
	s := string(b)
	if latin1 {
		s = FromLatin1(b)
	}
	if !utf8.ValidString(s) || strings.Contains(s, "\x00") {
		return "", types.Errorf(pgerrcode.CharacterNotInRepertoire, `invalid byte sequence for encoding "%s"`, name)
	}
	return s, nil
}

func convertTo(s, name string) ([]byte, error) {
	if latin1, err := isLatin1(name); !latin1 {
		return []byte(s), err
	}
	out := make([]byte, 0, len(s))
	for _, r := range s {
		if r > 0xFF {
			return nil, types.Errorf(pgerrcode.UntranslatableCharacter, `character "%c" has no equivalent in encoding "LATIN1"`, r)
		}
		out = append(out, byte(r))
	}
	return out, nil
}
