package facts

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/berth/berth/fleet"
)

const labelsForm = `write a JSON object such as {"rack":"r1"}`

// parseLabels reads INIT_LABELS: a JSON object, or a quoted string that holds one.
func parseLabels(text string) ([]fleet.Attribute, error) {
	if !utf8.ValidString(text) {
		return nil, errors.New("the text is not UTF-8; convert it")
	}
	text = strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))
	var inner string
	if strings.HasPrefix(text, `"`) && json.Unmarshal([]byte(text), &inner) == nil {
		text = strings.TrimSpace(inner)
	}
	list := attributeList{}
	if text == "" {
		return list, nil
	}
	err := json.Unmarshal([]byte(text), new(json.RawMessage))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, fmt.Errorf("at position %d of %.80s: %w; %s", syntax.Offset, text, syntax, labelsForm)
	}
	if text[0] != '{' {
		return nil, fmt.Errorf("%.80s is not an object; %s", text, labelsForm)
	}
	// Token by token, as a map would drop a repeated key silently.
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if _, err := decoder.Token(); err != nil {
		return nil, err
	}
	for decoder.More() {
		key, keyErr := decoder.Token()
		value, valueErr := decoder.Token()
		if err := errors.Join(keyErr, valueErr); err != nil {
			return nil, err
		}
		_, nested := value.(json.Delim)
		if nested || value == nil {
			return nil, fmt.Errorf(`the value of %q is not text; %s, with "" for no value`, key, labelsForm)
		}
		if err := list.add(fmt.Sprint(key), fmt.Sprint(value), ""); err != nil {
			return nil, err
		}
	}
	return list, nil
}
