package state

import (
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strconv"

	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/text/words"
)

// foreign is a file of the state, or a folder above it, that belongs to another user.
type foreign struct {
	path string
	// owner has the file, and user is the one who runs kbal.
	owner, user int
	// tree is the folder that holds only kbal's files and can be handed over whole. It is "" for a folder of others.
	tree string
}

// foreignFile returns the first such file in the folder. If the folder cannot be seen, it judges the nearest one above
// it that can. It returns nil if that is the user's own.
func foreignFile(folder string, user int) (found *foreign) {
	top := folder
	for _, err := os.Lstat(top); err != nil && filepath.Dir(top) != top; _, err = os.Lstat(top) {
		top = filepath.Dir(top)
	}
	_ = filepath.WalkDir(top, func(path string, _ fs.DirEntry, _ error) error {
		if owner, known := ownerOf(path); known && owner != user {
			found = &foreign{path: path, owner: owner, user: user}
		}
		if found != nil || top != folder {
			return fs.SkipAll
		}
		return nil
	})
	if found != nil && (top == folder || filepath.Base(top) == "kbal") {
		found.tree = top
	}
	return found
}

func (f *foreign) explain(failure error) error {
	named := fault.Fail("%w; %s belongs to %s", failure, f.path, userName(f.owner))
	if f.tree == "" {
		return named.WithHint("run kbal as that user, or choose another folder with --state DIR")
	}
	return named.WithHint("if a run under sudo left it, take it back: sudo chown -R %s %s",
		words.ShellWord(userName(f.user)), words.ShellWord(f.tree))
}

// userName returns the number of a user who has no name.
func userName(id int) string {
	if found, err := user.LookupId(strconv.Itoa(id)); err == nil {
		return found.Username
	}
	return strconv.Itoa(id)
}
