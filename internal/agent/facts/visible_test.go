package facts

import (
	"os"
	"path/filepath"
	"testing"
)

func TestNewVariableMeansTheDriversPresentIndexes(t *testing.T) {
	b := newBox(t)
	b.smi("a", "b", "c", "d")
	b.start(Flags{})
	b.smi("b", "c", "d")
	t.Setenv(cudaVisible, "1,2")
	b.start(Flags{})
	b.offers("2=GPU-c 3=GPU-d", "keep their names")

	// The same value means the same cards, wherever they are now.
	b.smi("a", "b", "c", "d")
	b.start(Flags{})
	b.offers("2=GPU-c 3=GPU-d")

	t.Setenv(cudaVisible, "1,3,4")
	b.start(Flags{})
	b.offers("1=GPU-b 3=GPU-d", "CUDA_VISIBLE_DEVICES has the index 4")
}

func TestVariableIsResolvedOnceTheDriverAnswers(t *testing.T) {
	b := newBox(t)
	b.smi("a", "b", "c")
	b.start(Flags{})
	b.smi()
	t.Setenv(cudaVisible, "1")
	b.start(Flags{})
	b.offers("", "exit status 6", "has the index 1")
	b.smi("b", "c")
	b.offers("2=GPU-c", "keep their names")
}

func TestOnlyAReplacementTakesAVisibleCardsIndex(t *testing.T) {
	b := newBox(t)
	t.Setenv(cudaVisible, "0")
	b.smi("a", "hidden")
	b.start(Flags{})
	b.smi("hidden")
	b.offers("", "gpu=0 (GPU-a) is out of use")
	b.smi("new", "hidden")
	b.offers("0=GPU-new")

	// This card inherits the name, but not the index that the variable allows.
	b.smi("hidden", "other")
	b.offers("")
}

func TestAMDVariablesMeanTheDriversPresentIndexes(t *testing.T) {
	for _, variable := range []string{rocrVisible, hipVisible, cudaVisible, deviceOrdinal} {
		t.Run(variable, func(t *testing.T) {
			b := threeInstincts(t)
			b.start(Flags{})
			b.stop()
			if err := os.RemoveAll(filepath.Join(os.Getenv("HOST_SYS"), kfdNodes, "8")); err != nil {
				t.Fatal(err)
			}
			t.Setenv(variable, "1")
			b.start(Flags{})
			b.offers(instinct2, "gpu=2 is its 1")
		})
	}
}

func TestHIPCountsOnlyAmongWhatROCrLeaves(t *testing.T) {
	b := threeInstincts(t)
	t.Setenv(rocrVisible, "2")
	t.Setenv(hipVisible, "2")
	b.start(Flags{})
	b.offers("", "HIP_VISIBLE_DEVICES has the index 2")
}
