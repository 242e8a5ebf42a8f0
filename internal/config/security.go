package config

// Security holds the settings for TLS and SASL.
type Security struct{}

func defaultSecurity() Security { return Security{} }
