package target

import (
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
)

func TestAWALDatabaseInAReadOnlyFolderNamesTheCause(t *testing.T) {
	path, db := freshSQLite(t, "PRAGMA journal_mode=WAL;"+createSeen)
	check(t, db.Close())
	dir := filepath.Dir(path)
	check(t, os.Chmod(filepath.Dir(dir), 0o755))
	check(t, os.Chmod(dir, 0o555))
	t.Cleanup(func() { check(t, os.Chmod(dir, 0o755)) })
	if os.Geteuid() == 0 { // to whom nothing is read-only
		const nobody = 65534
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		check(t, syscall.Setfsuid(nobody))
		defer func() { check(t, syscall.Setfsuid(0)) }()
	}
	wantError(t, firstError(t, Spec{Address: path, Query: "SELECT * FROM seen"}), "folder is read-only")
}
