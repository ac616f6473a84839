package placement

import (
	"fmt"
	"os"
	"reflect"
	"testing"
)

func TestMain(m *testing.M) {
	status := m.Run()
	if !reflect.ValueOf(noExtras).IsZero() {
		fmt.Printf("a request wrote to the extras that all share: %+v\n", noExtras)
		status = 1
	}
	os.Exit(status)
}
