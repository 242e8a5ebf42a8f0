package ops

import "github.com/kbal/kbal/internal/config"

// ConfigResult is the settings in force, with secrets masked.
type ConfigResult struct {
	// File is the config file that was read, if any.
	File     string         `json:"file,omitzero"`
	Settings []config.Entry `json:"settings"`
}

// Config returns the settings in force.
func (s *Session) Config() (*ConfigResult, error) {
	return &ConfigResult{File: s.Settings.File, Settings: s.Settings.Entries()}, nil
}
