package config

import (
	"net/url"
	"os"
	"os/user"
	"path/filepath"
	"strings"

	"github.com/kbal/kbal/internal/fault"
)

// StateFolder returns the folder for one cluster's state. With the state in
// Kafka it is the default one, which then holds only the logs of detached runs.
func (s *Settings) StateFolder(clusterID string) (string, error) {
	root := s.State
	if root == "" || root == StateInKafka {
		root = xdgFolder("XDG_STATE_HOME", filepath.Join(".local", "state"))
	}
	if root == "" {
		return "", fault.Refuse("there is no home folder to keep the state in").
			WithHint("name a folder with --state DIR, or use --state kafka")
	}
	return filepath.Abs(filepath.Join(root, strings.ReplaceAll(url.QueryEscape(clusterID), ".", "%2E")))
}

// xdgFolder returns kbal's folder under an XDG base folder, or "" if the user has no home.
func xdgFolder(variable, underHome string) string {
	if base := os.Getenv(variable); filepath.IsAbs(base) {
		return filepath.Join(base, "kbal")
	}
	home, err := os.UserHomeDir()
	if err != nil {
		// A systemd unit has no HOME, and must still find the state of the same user's shell.
		account, err := user.Current()
		if err != nil || account.HomeDir == "" {
			return ""
		}
		home = account.HomeDir
	}
	return filepath.Join(home, underHome, "kbal")
}
