package supervisor

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/berth/berth/internal/input/scalar"
)

func TestAJobGetsTheGroupsOfItsDeviceFiles(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can give a job groups")
	}
	dir := t.TempDir()
	if err := errors.Join(os.Chmod(filepath.Dir(dir), 0o755), os.Chmod(dir, 0o755)); err != nil {
		t.Fatal(err)
	}
	device := func(name string, group int, mode os.FileMode) string {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.WriteFile(path, nil, 0), os.Chown(path, 0, group), os.Chmod(path, mode)); err != nil {
			t.Fatal(err)
		}
		return path
	}
	files := []string{
		device("kfd", 7001, 0o660), device("renderD128", 7002, 0o660),
		device("roots", 0, 0o660), device("open", 7003, 0o666), device("shut", 7004, 0o600), filepath.Join(dir, "missing"),
	}
	spec := shell(`for f in kfd renderD128 roots; do (: <>$f) 2>/dev/null && echo $f; done; id -G | cut -s -d ' ' -f 2-`)
	spec.Workdir, spec.Owner = dir, &Owner{Name: "ann", ID: scalar.FirstOwnerID, Homes: filepath.Join(dir, "homes")}
	for want, held := range map[string][]string{"kfd\nrenderD128\n7001 7002\n": files, "": nil} {
		spec.DeviceFiles = held
		p := start(t, spec)
		wantExit(t, p, 0)
		if got, _ := output(t, p); got != want {
			t.Errorf("holding %v, it printed %q, want %q", held, got, want)
		}
	}
}
