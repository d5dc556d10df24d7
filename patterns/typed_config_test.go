package patterns_test

import (
	"encoding/binary"
	"encoding/xml"
	"errors"
	"testing"
	"testing/synctest"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/coordkit/coordkit/coord"
	"github.com/coordkit/coordkit/coordtest"
	"github.com/coordkit/coordkit/patterns"
)

type settings struct {
	Name string
	Tags map[string]int
}

func inUTF16(order binary.AppendByteOrder, text string) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func TestFilesReadTheSameHoweverTheyAreSaved(t *testing.T) {
	const text, windows = "{\n\t\"name\": \"é😀\"\n}", "{\r\n\t\"name\": \"é😀\"\r\n}\r\n"
	for _, codec := range []patterns.Codec{patterns.JSON, patterns.StrictJSON} {
		for _, saved := range []string{text, windows, "\ufeff" + text, inUTF16(binary.LittleEndian, windows), inUTF16(binary.BigEndian, text)} {
			var got settings
			require.NoError(t, codec([]byte(saved), &got), "%q", saved)
			assert.Equal(t, settings{Name: "é😀"}, got)
		}
	}
}

func TestDamagedFilesAreRefused(t *testing.T) {
	wide := inUTF16(binary.LittleEndian, `{"name": "😀"}`)
	halfAPair := wide[:len(wide)-6] + wide[len(wide)-4:]
	for _, codec := range []patterns.Codec{patterns.JSON, patterns.StrictJSON} {
		for _, saved := range []string{"", "\ufeff", " \r\n", "null\n", `{"name": 1}`, `{} {}`, `{}}`, `{"name"`, "{\"name\": \"\xe9\"}", wide + "x", halfAPair} {
			assert.Error(t, codec([]byte(saved), new(settings)), "%q", saved)
		}
	}
	assert.NoError(t, patterns.JSON([]byte(`{"label": "x"}`), new(settings)))
	assert.ErrorContains(t, patterns.StrictJSON([]byte(`{"label": "x"}`), new(settings)), "label")
}

func TestTheFirstValueMustBeGood(t *testing.T) {
	simulate(t, func(t *testing.T, sim *coordtest.Sim) {
		config := sim.NewClient("a").Config()
		assert.ErrorIs(t, errOf(patterns.WatchConfig(ctx, config, "x", patterns.ConfigOptions[int]{})), coord.ErrNotFound)
		refuse := func(int) error { return errors.New("never") }
		assert.ErrorContains(t, errOf(patterns.WatchConfig(ctx, config, "x", patterns.ConfigOptions[int]{Default: new(1), Check: refuse})), "the default is invalid: never")
		must(config.Set(ctx, "x", []byte("one")))
		assert.ErrorIs(t, errOf(patterns.WatchConfig(ctx, config, "x", patterns.ConfigOptions[int]{Default: new(1)})), coord.ErrInvalid)
	})
}

func TestEachValueStandsAlone(t *testing.T) {
	simulate(t, func(t *testing.T, sim *coordtest.Sim) {
		config := sim.NewClient("a").Config()
		changes, reports := make(chan settings, 9), make(chan error, 9)
		typed := must(patterns.WatchConfig(ctx, config, "x", patterns.ConfigOptions[settings]{
			Default: &settings{Name: "default"},
			Check: func(s settings) error {
				if s.Name == "bomb" {
					panic("a bug")
				}
				return nil
			},
			OnChange: func(s settings) { changes <- s },
			OnError:  func(err error) { reports <- err },
		}))
		assert.Equal(t, "default", (<-changes).Name)

		good := settings{Tags: map[string]int{"a": 1}}
		must(config.Set(ctx, "x", []byte(`{"tags": {"a": 1}}`)))
		assert.Equal(t, good, <-changes)
		must(config.Set(ctx, "x", []byte(`{"tags": {"b": 2}, "name": "bomb"}`)))
		assert.ErrorAs(t, <-reports, new(*patterns.PanicError))
		assert.Equal(t, good, typed.Value())
		require.NoError(t, config.Delete(ctx, "x"))
		assert.Equal(t, "default", (<-changes).Name)

		typed.Close()
		must(config.Set(ctx, "x", []byte(`{}`)))
		synctest.Wait()
		assert.ErrorIs(t, typed.Err(), coord.ErrClosed)
		assert.Equal(t, "default", typed.Value().Name)
		assert.Empty(t, changes)
		assert.Empty(t, reports)
	})
}

func TestAnyCodec(t *testing.T) {
	simulate(t, func(t *testing.T, sim *coordtest.Sim) {
		config := sim.NewClient("a").Config()
		must(config.Set(ctx, "x", []byte(inUTF16(binary.LittleEndian, "<port>80</port>"))))
		typed := must(patterns.WatchConfig(ctx, config, "x", patterns.ConfigOptions[int]{Codec: patterns.Text(xml.Unmarshal)}))
		defer typed.Close()
		assert.Equal(t, 80, typed.Value())
	})
}
