package kube

import "testing"

func TestAQuantityIsTheSameWithADecimalPoint(t *testing.T) {
	for _, digits := range []string{"0", "1", "007", "1048575", "1048576", "99999999999"} {
		for _, suffix := range []string{"", "m", "Ki", "Mi", "Gi", "M", "G", "Ti", "i", "K", "mi", "MMi"} {
			var whole, decimal quantity
			wholeErr, decimalErr := whole.UnmarshalJSON([]byte(digits+suffix)), decimal.UnmarshalJSON([]byte(digits+".0"+suffix))
			if whole != decimal || (wholeErr == nil) != (decimalErr == nil) {
				t.Errorf("%s%s is %d (%v), and with a point %d (%v)", digits, suffix, whole, wholeErr, decimal, decimalErr)
			}
		}
	}
}
