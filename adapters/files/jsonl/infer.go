package jsonl

import (
	"bytes"
	"context"
	"encoding/json/jsontext"
	"strconv"
	"strings"

	"github.com/jackc/pgerrcode"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/pgweave/pgweave/adapters/files/format"
	"github.com/pgweave/pgweave/adapters/mongodb/infer"
	"github.com/pgweave/pgweave/fdw"
	"github.com/pgweave/pgweave/fdw/types"
)

// Infer implements format.Format.
func (Format) Infer(ctx context.Context, sample format.Sample) ([]fdw.TableDescription, error) {
	shape, err := infer.NewCollection(sample.Known)
	if err != nil {
		return nil, err
	}
	var corrupt *format.Fault
	good := 0
	for _, file := range sample.Files {
		err := format.WithText(ctx, file, sample.Options[format.EncodingOption], func(text *format.Text) error {
			var doc []byte
			rows := 0
			return text.Each(wholeLines, func(chunk format.Chunk) bool {
				defer chunk.Release()
				for line := range bytes.Lines(chunk.Data) {
					line, chunk.Line = bytes.TrimSuffix(line, []byte("\n")), chunk.Line+1
					s := scanner(line)
					start := s.space(0)
					if end := s.value(start, nil, 0); s.is(start, '{') && end != invalid && s.space(end) == len(s) {
						doc, _ = s.appendDocument(doc[:0], start)
						shape.Observe(doc)
						good++
					} else if corrupt == nil && start < len(s) {
						corrupt = faultOf(file, chunk.Line-1, line)
					}
					if rows++; rows >= sample.Rows {
						return false
					}
				}
				return true
			})
		})
		if err != nil {
			return nil, err
		}
	}
	switch {
	case good == 0 && corrupt != nil:
		return nil, corrupt.Report()
	case good == 0 && len(sample.Known) == 0:
		return nil, types.Errorf(pgerrcode.BadCopyFileFormat, "file %q is empty, so its columns are not known", sample.Files[0].Name)
	}
	return shape.Tables(sample.Name, sample.Options, false, sample.Names), nil
}

// appendDocument adds a valid object as BSON that has values of the same kinds. It gives the object's end.
func (s scanner) appendDocument(dst []byte, i int) ([]byte, int) {
	start, dst := bsoncore.AppendDocumentStart(dst)
	for i = s.space(i + 1); s[i] != '}'; i = s.space(i) {
		if s[i] == ',' {
			i = s.space(i + 1)
		}
		end, _ := s.text(i)
		key, _ := jsontext.AppendUnquote(nil, []byte(s[i:end]))
		dst, i = s.appendElement(dst, strings.ReplaceAll(string(key), "\x00", "\uFFFD"), s.space(s.space(end)+1))
	}
	dst, _ = bsoncore.AppendDocumentEnd(dst, start)
	return dst, i + 1
}

func (s scanner) appendElement(dst []byte, key string, i int) ([]byte, int) {
	end := s.value(i, nil, 0)
	switch raw := s[i:end]; raw[0] {
	case '{':
		if v, ok := extended(raw); ok {
			return bsoncore.AppendValueElement(dst, key, bsoncore.Value{Type: bsoncore.Type(v.Type), Data: v.Data}), end
		}
		return s.appendDocument(bsoncore.AppendHeader(dst, bsoncore.TypeEmbeddedDocument, key), i)
	case '[':
		start, array := bsoncore.AppendArrayElementStart(dst, key)
		s.array(i, func(i int) (end int) {
			array, end = s.appendElement(array, "0", i)
			return end
		})
		dst, _ = bsoncore.AppendArrayEnd(array, start)
		return dst, end
	case '"':
		return bsoncore.AppendStringElement(dst, key, ""), end
	case 't', 'f':
		return bsoncore.AppendBooleanElement(dst, key, true), end
	case 'n':
		return bsoncore.AppendNullElement(dst, key), end
	default:
		return appendNumber(dst, key, string(raw)), end
	}
}

// appendNumber takes a number for a decimal if a double would lose digits of it.
func appendNumber(dst []byte, key, text string) []byte {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return bsoncore.AppendInt64Element(dst, key, n)
	}
	const doubleDigits = 17
	mantissa, _, _ := strings.Cut(strings.ToLower(text), "e")
	digits := strings.Trim(strings.Replace(mantissa, ".", "", 1), "-0")
	if _, err := types.ParseFloat(types.Float8, text); err != nil || len(digits) > doubleDigits || !strings.ContainsAny(text, ".eE") {
		return append(bsoncore.AppendHeader(dst, bsoncore.TypeDecimal128, key), make([]byte, 16)...)
	}
	return bsoncore.AppendDoubleElement(dst, key, 0)
}
