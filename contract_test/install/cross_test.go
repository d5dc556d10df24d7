//go:build linux

package install_test

import (
	"os"
	"testing"
)

// Each system costs a cold build of the etcd server, so it gets one architecture,
// and the compiler neither optimises nor writes debug data.
func TestOtherSystemsCompile(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes minutes with a cold build cache")
	}
	for system, architecture := range map[string]string{"darwin": "arm64", "windows": "amd64"} {
		t.Run(system, func(t *testing.T) {
			s := shell{t: t, dir: "../.."}.with("CGO_ENABLED=0", "GOOS="+system, "GOARCH="+architecture)
			s.run("go", "build", "-gcflags=all=-N -l -dwarf=false", "-ldflags=-s -w", "-o", os.DevNull, "./cmd/coordctl")
		})
	}
}
