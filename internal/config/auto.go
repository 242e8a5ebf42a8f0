package config

// Auto holds the settings for check and auto.
type Auto struct{}

func defaultAuto() Auto { return Auto{} }
