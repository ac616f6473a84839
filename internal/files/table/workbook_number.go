package table

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/tealeg/xlsx/v3"
)

// formatLiteral is what may stand around the digits of a number format: quoted or
// escaped text, padding, and in brackets a colour or a currency, but no condition.
const formatLiteral = `"[^"]*"|[\\_*].|\[[^\]<>=]*\]| `

var (
	// simpleFormat is a number format such as "node"000, General" TB" or #,##0.00" GB": text, the
	// digits before and after the point, a comma for each division by 1000, and more text.
	simpleFormat = regexp.MustCompile(`^((?:` + formatLiteral + `)*)` +
		`(?:(?i:General)|([#?0](?:[#?0,]*[#?0])?)(?:\.(0*)[#?]*)?(,*))` +
		`(%?)((?:` + formatLiteral + `)*)(?:;|$)`)
	// literalText captures what each kind of literal shows. Padding and colours show nothing.
	literalText = regexp.MustCompile(`"([^"]*)"|\\(.)|\[\$([^\]-]*)[^\]]*\]|[_*].|\[[^\]]*\]`)
	// formatCodes are the parts of a format that have letters or backslashes, and yet add no text.
	formatCodes = regexp.MustCompile(`(?i)General|E[+-]|[_*].|\\ |\[[^\]]*\]`)
)

// numberText writes a number with the zeros and the unit that its format adds,
// since 007, 3.10 and 64 GB are what their author sees and means. Unlike the
// spreadsheet, it never rounds or groups digits: 7.5 shown as 8 is 7.5.
//
// If complete is false, the text is the bare number, and the sheet shows it with a unit or a scale that is lost.
func numberText(number float64, format string) (text string, complete bool) {
	parts := simpleFormat.FindStringSubmatch(format)
	if parts == nil {
		return decimalText(number), !addsText(format)
	}
	wholeDigits, decimals, divisions, percent := strings.Count(parts[2], "0"), len(parts[3]), len(parts[4]), parts[5]
	before := literalText.ReplaceAllString(parts[1], "$1$2$3")
	after := percent + literalText.ReplaceAllString(parts[6], "$1$2$3")
	if strings.TrimSpace(before+after) == "" && (number < 0 || divisions > 0) {
		return decimalText(number), divisions == 0
	}
	if percent != "" {
		number *= 100
	}
	number /= math.Pow(1000, float64(divisions))
	whole, fraction, _ := strings.Cut(decimalText(math.Abs(number)), ".")
	text = strings.Repeat("0", max(0, wholeDigits-len(whole))) + whole
	if fraction != "" || decimals > 0 {
		text += "." + fraction + strings.Repeat("0", max(0, decimals-len(fraction)))
	}
	text = cleanCell(before + text + after)
	if number < 0 {
		text = "-" + text
	}
	return text, true
}

func addsText(format string) bool {
	rest := formatCodes.ReplaceAllString(format, "")
	return strings.ContainsAny(rest, `"\`) || strings.ContainsFunc(rest, unicode.IsLetter)
}

// decimalText keeps the 15 digits of a fraction that a spreadsheet does. The rest are the noise of 0.1+0.2.
func decimalText(number float64) string {
	if number != math.Trunc(number) {
		number, _ = strconv.ParseFloat(strconv.FormatFloat(number, 'g', 15, 64), 64)
	}
	return strconv.FormatFloat(number, 'f', -1, 64)
}

// dateText writes a date in ISO 8601, because how a sheet shows one depends on the country.
func dateText(days float64, format string, from1904 bool) string {
	if days < 1 || strings.HasPrefix(format, "[h") { // a time of day, or a length of time
		seconds := int64(math.Round(days * 24 * 60 * 60))
		return fmt.Sprintf("%02d:%02d:%02d", seconds/3600, seconds/60%60, seconds%60)
	}
	date := xlsx.TimeFromExcelTime(days, from1904).Round(time.Second)
	return strings.TrimSuffix(date.Format(time.DateTime), " 00:00:00")
}
