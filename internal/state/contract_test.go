package state_test

import (
	"path/filepath"
	"testing"

	"github.com/kbal/kbal/internal/state"
	"github.com/kbal/kbal/internal/state/statetest"
)

func TestDirKeepsTheContract(t *testing.T) {
	statetest.Run(t, func(t *testing.T) statetest.Subject {
		dir := state.Dir(filepath.Join(t.TempDir(), "not", "made", "yet"))
		return statetest.Subject{Open: func() state.Store { return dir }}
	})
}

func TestMemoryKeepsTheContract(t *testing.T) {
	statetest.Run(t, func(*testing.T) statetest.Subject {
		memory := new(state.Memory)
		return statetest.Subject{Open: func() state.Store { return memory }, Expire: memory.Expire}
	})
}
