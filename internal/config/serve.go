package config

// Serve holds the settings for the HTTP server.
type Serve struct{}

func defaultServe() Serve { return Serve{} }
