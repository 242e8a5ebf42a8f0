package ops

import (
	"github.com/kbal/kbal/internal/config"
	"github.com/kbal/kbal/internal/kafka/auth"
)

// ConfigResult is the settings in force, with secrets masked.
type ConfigResult struct {
	// File is the config file that was read, if any.
	File     string         `json:"file,omitzero"`
	Settings []config.Entry `json:"settings"`
}

// Config returns the settings in force, followed by the security properties of the command-config file.
func (s *Session) Config() (*ConfigResult, error) {
	result := &ConfigResult{File: s.Settings.File, Settings: s.Settings.Entries()}
	// The settings are most needed when one of them names a file that cannot be read.
	if source, err := auth.Read(s.Settings.Security); err != nil {
		s.Log.Warn(err.Error())
	} else {
		result.Settings = append(result.Settings, source.Entries()...)
	}
	return result, nil
}
