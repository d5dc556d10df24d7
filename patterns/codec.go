package patterns

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"slices"
	"unicode/utf16"
	"unicode/utf8"
)

// A Codec fills the value that into points to. Most Unmarshal functions are one.
type Codec func(data []byte, into any) error

// JSON is the [Codec] of JSON [Text]. It ignores fields that it does not know, so
// that old programs can read a new key. It refuses null, which would read as zeros.
func JSON(data []byte, into any) error {
	return Text(func(text []byte, into any) error {
		if string(bytes.TrimSpace(text)) == "null" {
			return errors.New("the value is null")
		}
		return json.Unmarshal(text, into)
	})(data, into)
}

// StrictJSON is [JSON] that refuses unknown fields, and so catches misspelt ones.
func StrictJSON(data []byte, into any) error {
	return Text(func(text []byte, into any) error {
		// A Decoder alone would let null, and anything after the value, pass.
		if err := JSON(text, new(json.RawMessage)); err != nil {
			return err
		}
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.DisallowUnknownFields()
		return decoder.Decode(into)
	})(data, into)
}

// Text makes the codec of a text format, such as YAML, read files as editors save
// them. It takes UTF-8 with or without a byte-order mark and UTF-16 with one, and
// gives codec plain UTF-8 with "\n" for "\r\n". It refuses other encodings, and a
// blank value, which is more often a truncated file than a wish for all zeros.
func Text(codec Codec) Codec {
	return func(data []byte, into any) error {
		text, ok := toUTF8(data)
		switch {
		case !ok:
			return errors.New("the value is not UTF-8, nor UTF-16 with a byte-order mark")
		case len(bytes.TrimSpace(text)) == 0:
			return errors.New("the value is blank")
		}
		return codec(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), into)
	}
}

func toUTF8(data []byte) (text []byte, ok bool) {
	if rest, ok := bytes.CutPrefix(data, []byte{0xff, 0xfe}); ok {
		return fromUTF16(rest, binary.LittleEndian)
	}
	if rest, ok := bytes.CutPrefix(data, []byte{0xfe, 0xff}); ok {
		return fromUTF16(rest, binary.BigEndian)
	}
	return bytes.TrimPrefix(data, []byte("\ufeff")), utf8.Valid(data)
}

func fromUTF16(data []byte, order binary.ByteOrder) (text []byte, ok bool) {
	units := make([]uint16, len(data)/2)
	for i := range units {
		units[i] = order.Uint16(data[2*i:])
	}
	runes := utf16.Decode(units)
	// Decode replaces half a surrogate pair, so then the way back differs.
	return []byte(string(runes)), len(data)%2 == 0 && slices.Equal(utf16.Encode(runes), units)
}
