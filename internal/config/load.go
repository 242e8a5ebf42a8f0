package config

// Load holds the settings for measuring load.
type Load struct{}

func defaultLoad() Load { return Load{} }
