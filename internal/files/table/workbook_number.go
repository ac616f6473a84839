package table

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/tealeg/xlsx/v3"
)

// paddingFormat is a number format of the simple kind, such as "node"000 or
// #,##0.00" GB": text, the least digits before and after the point, and more text.
var paddingFormat = regexp.MustCompile(`^((?:"[^"]*"|\\.)*)[#,]*(0+)(?:\.(0*)#*)?(%|(?:"[^"]*"|\\.| )*)(?:;|$)`)

var formatQuoting = strings.NewReplacer(`"`, "", `\`, "")

// numberText writes a number with the zeros and the unit that its format adds,
// since 007, 3.10 and 64 GB are what their author sees and means. Unlike the
// spreadsheet, it never rounds or groups digits: 7.5 shown as 8 is 7.5.
func numberText(number float64, format string) string {
	parts := paddingFormat.FindStringSubmatch(format)
	if parts == nil || number < 0 {
		return decimalText(number)
	}
	before, wholeDigits, decimals, after := parts[1], len(parts[2]), len(parts[3]), parts[4]
	if after == "%" {
		number *= 100
	}
	whole, fraction, _ := strings.Cut(decimalText(number), ".")
	text := strings.Repeat("0", max(0, wholeDigits-len(whole))) + whole
	if fraction != "" || decimals > 0 {
		text += "." + fraction + strings.Repeat("0", max(0, decimals-len(fraction)))
	}
	return cleanCell(formatQuoting.Replace(before) + text + formatQuoting.Replace(after))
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
